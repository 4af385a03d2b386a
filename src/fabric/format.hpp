// The stored form of a fabric.
#pragma once

#include <string>
#include <string_view>

#include "fabric/fabric.hpp"

namespace shunt::fabric {

/// Errors give `origin`, the line and the cause.
Fabric decode(std::string_view bytes, const std::string& origin);
Fabric read_file(const std::string& path);

std::string to_json(const Fabric& fabric);

}  // namespace shunt::fabric
