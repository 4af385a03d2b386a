#pragma once

#include <cstdint>
#include <span>

#include "fabric/graph.hpp"

namespace shunt::workload {

/// Of the shortest paths between all GPUs, in links, as a mean over the loss of each switch of the network.
struct SwitchLoss {
  double mean_path_length = 0;  ///< Of the pairs that keep a path.
  double cut_part = 0;          ///< The part of all pairs that keep none. It is 0 only if no switch cuts any.
  /// Where trying all would take too long, these are spread evenly over the fabric's order. With 0, nothing is lost.
  std::uint32_t switches_tried = 0;
};

/// `hosts` is from sim::hosts_of_nodes.
SwitchLoss lose_each_switch(const fabric::Graph& graph, std::span<const std::uint32_t> hosts);

}  // namespace shunt::workload
