// Weighted trees and paths, with no notion of time.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "synth/reduction.hpp"

namespace shunt::synth {

using Route = std::uint32_t;
using Links = std::span<const std::uint32_t>;

/// Numbers lists of links, so that an edge is small and equal routes have equal numbers.
class RoutePool {
 public:
  /// The route of no links.
  static constexpr Route kEmpty = 0;

  Route intern(Links links);
  /// The span lasts until the next `intern`.
  [[nodiscard]] Links links(Route route) const {
    return {links_.data() + starts_[route], links_.data() + starts_[route + 1]};
  }
  [[nodiscard]] std::size_t size() const { return starts_.size() - 1; }

 private:
  void grow_table();
  [[nodiscard]] std::size_t slot_for(Links wanted) const;

  std::vector<std::uint32_t> links_;
  std::vector<std::uint32_t> starts_{0, 0};
  std::vector<Route> table_ = std::vector<Route>(64, kEmpty);  ///< Open addressing; a power of two.
};

/// How a rank gets a block in a tree. The root is its own parent, by the empty route.
struct Edge {
  std::uint32_t parent = 0;
  Route route = RoutePool::kEmpty;

  friend auto operator<=>(const Edge&, const Edge&) = default;
};
using Tree = std::vector<Edge>;

/// One way to carry a part of a commodity.
struct Column {
  static constexpr std::uint32_t kNew = 0xffffffff;

  std::uint32_t commodity = 0;
  std::uint32_t root = 0;
  double weight = 1;  ///< A commodity's columns sum to 1.
  Tree gathering;     ///< In the backward graph, so its routes are listed from their end. Empty if not needed.
  Tree spreading;
  Route path = RoutePool::kEmpty;  ///< May pass through GPUs.
  std::uint32_t origin = kNew;     ///< The column of the starting solution from which it came.

  /// Calls `visit` with the route of each edge.
  template <typename Visit>
  void for_each_route(Visit visit) const {
    for (const Edge& edge : gathering) visit(edge.route);
    for (const Edge& edge : spreading) visit(edge.route);
    visit(path);
  }

  /// Calls `visit` with each link of those routes, as often as it is crossed.
  template <typename Visit>
  void for_each_link(const RoutePool& routes, Visit visit) const {
    for_each_route([&](Route route) {
      for (const std::uint32_t link : routes.links(route)) visit(link);
    });
  }
};

struct Solution {
  std::vector<Column> columns;  ///< In order of commodity.
  double nanoseconds = 0;       ///< That the busiest row needs.
};

/// What a tree's edges imply.
class TreeShape {
 public:
  void measure(const Tree& tree, std::uint32_t root);

  [[nodiscard]] std::uint32_t depth(std::uint32_t rank) const { return ranks_[rank].depth; }
  /// The longest way down from the rank.
  [[nodiscard]] std::uint32_t height(std::uint32_t rank) const { return ranks_[rank].height; }
  /// Whether `rank` is `top` or lies under it.
  [[nodiscard]] bool is_under(std::uint32_t rank, std::uint32_t top) const {
    return ranks_[rank].first - ranks_[top].first < ranks_[top].size;
  }
  /// False if the edges have a cycle, and then nothing else holds.
  [[nodiscard]] bool spans() const { return order_.size() + 1 == ranks_.size(); }

 private:
  struct Rank {
    std::uint32_t depth = 0;
    std::uint32_t height = 0;
    std::uint32_t size = 1;  ///< Of its subtree, whose ranks are numbered from `first` on.
    std::uint32_t first = 0;
    std::uint32_t counter = 0;
  };

  std::vector<Rank> ranks_;
  std::vector<std::uint32_t> order_;  ///< Children before parents, without the root.
};

/// Of the tallest tree; 0 if there are only paths.
std::uint32_t height_of(std::span<const Column> columns);

/// Sorts columns by commodity, joins equal ones, drops those of no weight and scales the rest to sum to 1.
void tidy(std::vector<Column>& columns);

}  // namespace shunt::synth
