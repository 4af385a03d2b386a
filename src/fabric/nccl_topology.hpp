#pragma once

#include <string_view>

#include "fabric/inventory.hpp"

namespace shunt::fabric {

/// Reads the XML that NCCL and RCCL dump and load. Where NCCL has a default it applies, with a note, unless
/// `supplement` has a rate to take its place. Errors give the line.
Inventory read_nccl_topology(std::string_view bytes, const Supplement& supplement);

}  // namespace shunt::fabric
