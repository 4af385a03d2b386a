#pragma once

#include <cstdint>
#include <vector>

#include "fabric/paths.hpp"
#include "synth/congestion.hpp"

namespace shunt::synth {

/// Routes the blocks of an all-to-all. One search serves a source's blocks for as long as its answers still pay.
class PathMoves {
 public:
  /// Keeps the references.
  PathMoves(Congestion& congestion, RoutePool& routes, std::size_t links)
      : congestion_(congestion), routes_(routes), costs_(links) {}

  /// Gives a block that has no path the cheapest, and adds it to the congestion.
  Route place(const fabric::Graph& graph, const Commodity& block, double bytes);
  /// Moves a path that crosses a row which is over, if that pays. Returns whether it did.
  bool relieve(const fabric::Graph& graph, const Commodity& block, double bytes, Route& path);
  /// Call it after anything else has changed the congestion much.
  void forget() { graph_ = nullptr; }

 private:
  [[nodiscard]] bool has_search(const fabric::Graph& graph, std::uint32_t source) const {
    return graph_ == &graph && source_ == source;
  }
  void search(const fabric::Graph& graph, std::uint32_t source);
  /// Of the path that the last search found, which it leaves in `links_`.
  double cost_now(std::uint32_t target);

  Congestion& congestion_;
  RoutePool& routes_;
  std::vector<double> costs_;
  fabric::Paths paths_;
  const fabric::Graph* graph_ = nullptr;
  std::uint32_t source_ = 0;
  std::vector<std::uint32_t> links_;
};

}  // namespace shunt::synth
