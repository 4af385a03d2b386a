// Colour refinement: nodes keep one colour for as long as nothing in their surroundings tells them apart. Nodes that a
// symmetry maps onto each other always do. Colours are hashes, so they can be compared between fabrics.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/fabric.hpp"

namespace shunt::fabric {

using Colours = std::vector<std::uint64_t>;

/// Refines the nodes' colours until no class splits.
Colours refine(const Fabric& fabric, Colours nodes, const Colours& links);

/// Gives each GPU the colour of its rank, and all switches one other.
Colours colour_by_rank(const Fabric& fabric);

/// Numbers the distinct colours from 0, in order of first appearance.
std::vector<std::uint32_t> number_colours(const Colours& colours);

/// Equal for fabrics that join the same ranks by the same live links and rails. Names, hosts, rates, latencies and
/// the order of switches and links do not count.
std::uint64_t hash_wiring(const Fabric& fabric);

}  // namespace shunt::fabric
