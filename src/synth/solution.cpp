#include "synth/solution.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace shunt::synth {
namespace {

/// Less than a schedule's whole-number shares can express.
constexpr double kNegligibleWeight = 1e-7;

auto structure_of(const Column& column) {
  return std::tie(column.commodity, column.root, column.path, column.gathering, column.spreading);
}

}  // namespace

std::size_t RoutePool::slot_for(Links wanted) const {
  constexpr std::uint64_t kOddMixer = 0x9e3779b97f4a7c15;
  std::uint64_t hash = 0;
  for (const std::uint32_t link : wanted) hash = ((hash ^ hash >> 29) + link + 1) * kOddMixer;
  for (std::size_t slot = hash >> 32;; ++slot) {
    slot &= table_.size() - 1;
    if (table_[slot] == kEmpty || std::ranges::equal(links(table_[slot]), wanted)) return slot;
  }
}

void RoutePool::grow_table() {
  table_.assign(4 * table_.size(), kEmpty);
  for (Route route = 1; route < size(); ++route) table_[slot_for(links(route))] = route;
}

Route RoutePool::intern(Links links) {
  if (links.empty()) return kEmpty;
  if (2 * size() > table_.size()) grow_table();
  Route& entry = table_[slot_for(links)];
  if (entry == kEmpty) {
    entry = size();
    links_.insert(links_.end(), links.begin(), links.end());
    starts_.push_back(links_.size());
  }
  return entry;
}

void TreeShape::measure(const Tree& tree, std::uint32_t root) {
  ranks_.assign(tree.size(), {});
  order_.clear();
  // Upwards, `counter` holds the children yet to be listed. The root is its own child, and so is never listed.
  for (const Edge& edge : tree) ++ranks_[edge.parent].counter;
  for (std::uint32_t rank = 0; rank < tree.size(); ++rank) {
    if (ranks_[rank].counter == 0) order_.push_back(rank);
  }
  for (std::size_t next = 0; next < order_.size(); ++next) {
    const Rank& child = ranks_[order_[next]];
    const std::uint32_t parent = tree[order_[next]].parent;
    ranks_[parent].size += child.size;
    ranks_[parent].height = std::max(ranks_[parent].height, child.height + 1);
    if (--ranks_[parent].counter == 0) order_.push_back(parent);
  }
  // Downwards, it holds the next free number of a subtree.
  ranks_[root].counter = 1;
  for (std::size_t next = order_.size(); next-- > 0;) {
    Rank& child = ranks_[order_[next]];
    Rank& parent = ranks_[tree[order_[next]].parent];
    child.depth = parent.depth + 1;
    child.first = parent.counter;
    child.counter = child.first + 1;
    parent.counter += child.size;
  }
}

std::uint32_t height_of(std::span<const Column> columns) {
  std::uint32_t height = 0;
  TreeShape shape;
  for (const Column& column : columns) {
    for (const Tree* tree : {&column.gathering, &column.spreading}) {
      if (tree->empty()) continue;
      shape.measure(*tree, column.root);
      height = std::max(height, shape.height(column.root));
    }
  }
  return height;
}

void tidy(std::vector<Column>& columns) {
  std::ranges::stable_sort(columns, {}, structure_of);
  for (std::size_t index = columns.size(); index-- > 1;) {
    if (structure_of(columns[index]) != structure_of(columns[index - 1])) continue;
    columns[index - 1].weight += std::exchange(columns[index].weight, 0);
  }
  std::erase_if(columns, [](const Column& column) { return column.weight < kNegligibleWeight; });
  std::vector<double> totals(columns.empty() ? 0 : columns.back().commodity + 1);
  for (const Column& column : columns) totals[column.commodity] += column.weight;
  for (Column& column : columns) column.weight /= totals[column.commodity];
}

}  // namespace shunt::synth
