#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/graph.hpp"
#include "synth/effort.hpp"

namespace shunt::synth {

/// Among the sets of nodes that lack one of `sinks`, finds the one with the least rate leaving it for each of `sources`
/// in it. Returns a price of 1 for the links that leave it, and 0 for the others.
///
/// That cut bounds how fast the sources can each spread a block, and trees attain it unless a switch has more capacity
/// out than in. Sources and sinks are the graph's GPUs. When the effort is spent, the cut is the tightest found.
std::vector<double> tightest_cut(const fabric::Fabric& fabric, const fabric::Graph& graph,
                                 std::span<const std::uint32_t> sources, std::span<const std::uint32_t> sinks,
                                 const Effort& effort);

}  // namespace shunt::synth
