#include "synth/tree_moves.hpp"

#include <algorithm>

namespace shunt::synth {
namespace {

/// Enough for the other GPUs of a box.
constexpr std::size_t kMostExchangesTried = 16;

bool is_broken(const TreeMoves::Target& target, std::uint32_t rank) {
  return rank != target.root && target.tree[rank].route == RoutePool::kEmpty;
}

}  // namespace

std::size_t TreeMoves::relieve(const Target& target, std::uint32_t first) {
  std::size_t moves = 0;
  bool is_measured = false;
  for (std::uint32_t step = 0, rank = first; step < target.tree.size(); ++step, ++rank) {
    if (rank == target.tree.size()) rank = 0;
    if (!congestion_.is_over(routes_.links(target.tree[rank].route))) continue;
    if (!is_measured) shape_.measure(target.tree, target.root);
    is_measured = !try_move(target, rank);
    moves += is_measured ? 0 : 1;
  }
  return moves;
}

// A rank that has no supplier yet may have one after others are mended.
bool TreeMoves::mend(const Target& target) {
  bool is_whole = false;
  for (bool has_mended = true; has_mended && !is_whole;) {
    has_mended = false;
    is_whole = true;
    for (std::uint32_t rank = 0; rank < target.tree.size(); ++rank) {
      if (!is_broken(target, rank)) continue;
      shape_.measure(target.tree, target.root);
      find_cut_off(target);
      const bool moved = try_move(target, rank);
      has_mended = has_mended || moved;
      is_whole = is_whole && moved;
    }
  }
  is_cut_off_.clear();
  return is_whole;
}

void TreeMoves::find_cut_off(const Target& target) {
  is_cut_off_.assign(target.tree.size(), false);
  for (std::uint32_t rank = 0; rank < target.tree.size(); ++rank) {
    for (std::uint32_t above = rank; above != target.root && !is_cut_off_[rank]; above = target.tree[above].parent) {
      is_cut_off_[rank] = is_broken(target, above);
    }
  }
}

double TreeMoves::surcharge(const Target& target, std::uint32_t supplier, std::uint32_t top,
                            std::uint32_t height) const {
  if (!is_cut_off_.empty() && is_cut_off_[supplier]) return fabric::kNever;
  const std::uint32_t depth = shape_.depth(supplier);
  return shape_.is_under(supplier, top) || depth + 1 + height > target.most_height ? fabric::kNever
                                                                                   : target.depth_cost * depth;
}

bool TreeMoves::try_move(const Target& target, std::uint32_t rank) {
  congestion_.set_amount(target.bytes);
  Edge& edge = target.tree[rank];
  const Edge before = edge;
  double limit =
      edge.route == RoutePool::kEmpty ? fabric::kNever : kClearGain * congestion_.remove(routes_.links(edge.route));

  near_descendants_.clear();
  const std::optional<Supplier> supplier =
      search_.find(target.graph, congestion_, rank, limit, [&](const Supplier& other) {
        if (other.gpu != rank && shape_.is_under(other.gpu, rank)) near_descendants_.push_back(other);
        return surcharge(target, other.gpu, rank, shape_.height(rank));
      });
  if (supplier) {
    edge = {supplier->gpu, search_.route_of(*supplier, routes_)};
    limit = supplier->cost;
  }
  if (const std::optional<Exchange> exchange = find_exchange(target, rank, limit)) {
    Edge& lifted = target.tree[exchange->lifted];
    congestion_.remove(routes_.links(lifted.route));
    lifted = exchange->from_outside;
    congestion_.add(routes_.links(lifted.route));
    edge = exchange->from_lifted;
  }
  congestion_.add(routes_.links(edge.route));
  return edge != before;
}

std::optional<TreeMoves::Exchange> TreeMoves::find_exchange(const Target& target, std::uint32_t rank, double limit) {
  const std::size_t count = std::min(near_descendants_.size(), kMostExchangesTried);
  std::ranges::partial_sort(near_descendants_, near_descendants_.begin() + static_cast<std::ptrdiff_t>(count), {},
                            &Supplier::cost);
  std::optional<Exchange> best;
  for (const Supplier& below : std::span(near_descendants_).first(count)) {
    if (below.cost >= limit) break;
    const Route old_route = target.tree[below.gpu].route;
    const Route back = search_.route_of(below, routes_);
    double cost = -congestion_.remove(routes_.links(old_route));
    cost += congestion_.add(routes_.links(back));
    const std::optional<Supplier> outside = second_search_.find(
        target.graph, congestion_, below.gpu, kClearGain * (limit - cost),
        [&](const Supplier& other) { return surcharge(target, other.gpu, rank, shape_.height(rank) + 1); });
    if (outside) {
      limit = cost + outside->cost;
      best = {below.gpu, {outside->gpu, second_search_.route_of(*outside, routes_)}, {below.gpu, back}};
    }
    congestion_.remove(routes_.links(back));
    congestion_.add(routes_.links(old_route));
  }
  return best;
}

}  // namespace shunt::synth
