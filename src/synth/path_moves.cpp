#include "synth/path_moves.hpp"

namespace shunt::synth {
namespace {

/// A path that has become this much dearer than when it was found is sought again.
constexpr double kStale = 1.25;

}  // namespace

void PathMoves::search(const fabric::Graph& graph, std::uint32_t source) {
  for (std::uint32_t link = 0; link < costs_.size(); ++link) costs_[link] = congestion_.cost(link);
  paths_.search(graph, source, costs_, 0);
  graph_ = &graph;
  source_ = source;
}

double PathMoves::cost_now(std::uint32_t target) {
  paths_.route_to(target, links_);
  double cost = 0;
  for (const std::uint32_t link : links_) cost += congestion_.cost(link);
  return cost;
}

Route PathMoves::place(const fabric::Graph& graph, const Commodity& block, double bytes) {
  // A block of no bytes costs nothing anywhere, and should still go the short way.
  congestion_.set_amount(bytes > 0 ? bytes : 1);
  if (!has_search(graph, block.root) || cost_now(block.target) > kStale * paths_.cost_to(block.target)) {
    search(graph, block.root);
    cost_now(block.target);
  }
  if (bytes > 0) congestion_.add(links_);
  return routes_.intern(links_);
}

bool PathMoves::relieve(const fabric::Graph& graph, const Commodity& block, double bytes, Route& path) {
  if (bytes == 0 || !congestion_.is_over(routes_.links(path))) return false;
  congestion_.set_amount(bytes);
  const double limit = kClearGain * congestion_.remove(routes_.links(path));
  if (!has_search(graph, block.root) || cost_now(block.target) > kStale * paths_.cost_to(block.target)) {
    search(graph, block.root);
  }
  const bool pays = cost_now(block.target) < limit;
  if (pays) path = routes_.intern(links_);
  congestion_.add(routes_.links(path));
  return pays;
}

}  // namespace shunt::synth
