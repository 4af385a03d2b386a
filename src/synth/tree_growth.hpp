#pragma once

#include "synth/congestion.hpp"

namespace shunt::synth {

/// Grows a tree as Prim's algorithm does, and adds each edge to `congestion` as it goes, so that the tree spreads its
/// own load too. An edge also pays `depth_cost` for each level above it.
Tree grow_tree(const fabric::Graph& graph, std::uint32_t root, double depth_cost, Congestion& congestion,
               RoutePool& routes);

}  // namespace shunt::synth
