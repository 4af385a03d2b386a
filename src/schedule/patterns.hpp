// The shapes that the built-in algorithms are made of, as the transfers of one flow.
#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"

namespace shunt::schedule {

using Pattern = std::vector<Transfer>;

/// `second` starts when `first` has ended.
Pattern then(Pattern first, const Pattern& second);
/// Runs a reduction backwards, which makes it a broadcast from its root.
Pattern mirrored(const Pattern& reduction);

/// `hops` transfers round a ring of `members`, one a step, starting at the member with index `first`.
Pattern ring_walk(const std::vector<std::uint32_t>& members, std::uint32_t first, std::uint32_t hops, bool reduce);

/// These three reduce positions 0 to `size - 1` into position 0.
Pattern star(std::uint32_t size);
/// Each step halves the positions that still hold a part. For a power of two it pairs positions that differ in one bit,
/// nearest first, so that the largest messages stay inside a host. Otherwise it uses Träff's skips, rounding up.
Pattern halving_tree(std::uint32_t size);
/// Step k reduces from both sides at distance 3^k on a ring, after folding in what lies beyond a power of three.
Pattern trivance_tree(std::uint32_t size);

struct RootedPattern {
  Pattern reduction;
  std::uint32_t root;
};

/// Tree 0 or 1 of a double binary tree on `size` positions from `first`. No position is an inner node of both.
RootedPattern binary_tree(std::uint32_t first, std::uint32_t size, std::uint32_t which);

/// An all-reduce in which positions exchange whole sums, on a core whose size is a power of `radix`, 2 or 3.
/// Each of the others hands its input to a neighbour in the core first, and gets the result back last.
Pattern butterfly(std::uint32_t size, std::uint32_t radix);

}  // namespace shunt::schedule
