#pragma once

#include <cstdint>
#include <vector>

#include "synth/suppliers.hpp"

namespace shunt::synth {

/// Takes a tree's edges off rows that are over, one or two at a time. The tree spans after every move.
///
/// A rank either gets another supplier, or changes places with a rank under it: that one is fed from outside and then
/// feeds it. The second move is what shifts a box's traffic from one of its NICs to another.
class TreeMoves {
 public:
  /// Keeps the references.
  TreeMoves(Congestion& congestion, RoutePool& routes) : congestion_(congestion), routes_(routes) {}

  struct Target {
    const fabric::Graph& graph;
    Tree& tree;
    std::uint32_t root;
    double bytes;
    std::uint32_t most_height;
    double depth_cost;  ///< Only for choosing among suppliers.
  };

  /// Looks at each rank once, from `first` on. Returns how many moves it made.
  std::size_t relieve(const Target& target, std::uint32_t first);
  /// Replaces the edges that have no route. Returns false if it could not replace all.
  bool mend(const Target& target);

 private:
  struct Exchange {
    std::uint32_t lifted = 0;
    Edge from_outside;
    Edge from_lifted;
  };

  void find_cut_off(const Target& target);
  bool try_move(const Target& target, std::uint32_t rank);
  /// What a supplier pays for its depth if it feeds a subtree of `height`, which lies under `top`.
  [[nodiscard]] double surcharge(const Target& target, std::uint32_t supplier, std::uint32_t top,
                                 std::uint32_t height) const;
  std::optional<Exchange> find_exchange(const Target& target, std::uint32_t rank, double limit);

  Congestion& congestion_;
  RoutePool& routes_;
  TreeShape shape_;
  SupplierSearch search_;
  SupplierSearch second_search_;
  std::vector<Supplier> near_descendants_;
  std::vector<bool> is_cut_off_;  ///< While mending: the ranks under a broken edge, whose depth is not yet known.
};

}  // namespace shunt::synth
