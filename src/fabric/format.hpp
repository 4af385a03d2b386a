// The stored form of a fabric.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "fabric/fabric.hpp"

namespace shunt::fabric {

/// Hears of unknown fields, which are probably misspelt.
using Remark = std::function<void(const std::string&)>;

/// Errors give `origin`, the line and the cause.
Fabric decode(std::string_view bytes, const std::string& origin, const Remark& remark = {});
Fabric read_file(const std::string& path, const Remark& remark = {});

std::string to_json(const Fabric& fabric);

}  // namespace shunt::fabric
