// The stored forms of a schedule: protobuf, its JSON form for people, and MSCCL's XML.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schedule/verified.hpp"

namespace shunt::schedule {

/// Reads any form, without verifying it. `origin` names the bytes in errors.
Model decode(std::string_view bytes, const std::string& origin);
Model read_file(const std::string& path);
/// Reads and verifies a file. The error starts with its path.
std::shared_ptr<const Verified> load(const std::string& path);
/// JSON or XML if `path` ends in .json or .xml, and otherwise binary. Returns remarks on what the form does not keep.
std::vector<std::string> write_file(const Model& model, const std::string& path);

std::string to_binary(const Model& model);
std::string to_json(const Model& model);

}  // namespace shunt::schedule
