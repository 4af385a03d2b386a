// The stored forms of a schedule: protobuf, and its JSON form for people.
#pragma once

#include <string>
#include <string_view>

#include "schedule/verified.hpp"

namespace shunt::schedule {

/// Reads either form, without verifying it. `origin` names the bytes in errors.
Model decode(std::string_view bytes, const std::string& origin);
Model read_file(const std::string& path);
/// Reads and verifies a file. The error starts with its path.
std::shared_ptr<const Verified> load(const std::string& path);
/// JSON if `path` ends in .json, and otherwise binary.
void write_file(const Model& model, const std::string& path);

std::string to_binary(const Model& model);
std::string to_json(const Model& model);

}  // namespace shunt::schedule
