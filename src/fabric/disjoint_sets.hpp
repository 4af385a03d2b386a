#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

namespace shunt::fabric {

/// Union-find over nodes, each of which starts in a set of its own.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t nodes) : parents_(nodes) { std::iota(parents_.begin(), parents_.end(), 0); }

  /// The node that stands for the set, until the next join.
  std::uint32_t leader_of(std::uint32_t node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }

  void join(std::uint32_t first, std::uint32_t second) {
    const std::uint32_t leader = leader_of(first);
    parents_[leader_of(second)] = leader;
  }

 private:
  std::vector<std::uint32_t> parents_;
};

}  // namespace shunt::fabric
