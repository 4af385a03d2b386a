#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/paths.hpp"

namespace shunt::fabric {

/// The cheapest tree from each GPU to all others, where an edge is a route through switches.
///
/// Edmonds' algorithm contracts cycles of cheapest edges until one set is left. That takes O(N^2) and serves all roots:
/// a cheapest tree enters, once, each set that lacks the root, and costs the sum of these sets' entry prices.
class Arborescences {
 public:
  /// The graph must be connected. `costs` are by link.
  Arborescences(const Graph& graph, std::span<const double> costs);

  [[nodiscard]] double cost(std::uint32_t root) const { return outside_[root]; }
  /// The parent of each GPU in a cheapest tree, grown breadth first so that it is shallow. The root is its own.
  [[nodiscard]] std::vector<std::uint32_t> parents(std::uint32_t root) const;
  [[nodiscard]] const Paths& paths_from(std::uint32_t gpu) const { return paths_[gpu]; }

 private:
  /// The first are single GPUs, and each comes before the one that holds it.
  struct Set {
    double entry_price = 0;
    std::uint32_t holder = 0;  ///< The last set's is itself.
  };

  class Contraction;

  void find_costs();

  std::uint32_t gpus_;
  std::vector<Paths> paths_;
  std::vector<Set> sets_;
  std::vector<double> outside_;  ///< For each set, the entry prices of all that are apart from it.
  double total_ = 0;
};

}  // namespace shunt::fabric
