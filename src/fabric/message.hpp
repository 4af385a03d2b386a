// The protobuf message of a fabric, which a fabric file and a schedule's certificate both hold.
#pragma once

#include <vector>

#include "fabric/fabric.hpp"
#include "fabric/fabric.pb.h"

namespace shunt::fabric {

inline constexpr std::uint32_t kFormatVersion = 1;

/// The line of each entry in a file.
struct Lines {
  std::vector<std::size_t> nodes;
  std::vector<std::size_t> links;
};

void write(const Fabric& fabric, proto::Fabric& message);
/// An error starts with the entry's line, or without `lines` with its number.
Fabric read(const proto::Fabric& message, const Lines& lines = {});

}  // namespace shunt::fabric
