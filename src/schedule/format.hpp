// The stored forms of a schedule: protobuf, and its JSON form for people.
#pragma once

#include <string>
#include <string_view>

#include "schedule/model.hpp"

namespace shunt::schedule {

/// Reads either form, without verifying it. `origin` names the bytes in errors.
Model decode(std::string_view bytes, const std::string& origin);
Model read_file(const std::string& path);

std::string to_binary(const Model& model);
std::string to_json(const Model& model);

}  // namespace shunt::schedule
