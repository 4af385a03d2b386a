#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "fabric/graph.hpp"

namespace shunt::fabric {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

/// The cheapest routes from one GPU to all others, by Dijkstra's algorithm.
class Paths {
 public:
  /// `costs` are by link, and not negative. A route pays `relay_cost` for each GPU that it passes through.
  void search(const Graph& graph, std::uint32_t source, std::span<const double> costs, double relay_cost);

  /// kNever if there is no route.
  [[nodiscard]] double cost_to(std::uint32_t vertex) const { return costs_[vertex]; }
  /// Replaces `links` with those of the route, from the source on.
  void route_to(std::uint32_t vertex, std::vector<std::uint32_t>& links) const;

 private:
  std::uint32_t source_ = 0;
  std::vector<double> costs_;
  std::vector<Graph::Arc> arrivals_;  ///< The last arc of the route to each vertex, pointing back.
};

}  // namespace shunt::fabric
