#include "schedule/patterns.hpp"

#include <algorithm>
#include <bit>

namespace shunt::schedule {
namespace {

std::uint32_t steps_of(const Pattern& pattern) {
  std::uint32_t steps = 0;
  for (const Transfer& transfer : pattern) steps = std::max(steps, transfer.step + 1);
  return steps;
}

std::uint32_t largest_power(std::uint32_t radix, std::uint32_t limit) {
  std::uint32_t power = 1;
  while (power * radix <= limit) power *= radix;
  return power;
}

}  // namespace

Pattern then(Pattern first, const Pattern& second) {
  const std::uint32_t start = steps_of(first);
  for (Transfer transfer : second) {
    transfer.step += start;
    first.push_back(transfer);
  }
  return first;
}

Pattern mirrored(const Pattern& reduction) {
  const std::uint32_t steps = steps_of(reduction);
  Pattern broadcast;
  for (const Transfer& transfer : reduction)
    broadcast.push_back({steps - 1 - transfer.step, transfer.to, transfer.from});
  std::ranges::stable_sort(broadcast, {}, &Transfer::step);
  return broadcast;
}

Pattern ring_walk(const std::vector<std::uint32_t>& members, std::uint32_t first, std::uint32_t hops, bool reduce) {
  Pattern pattern;
  for (std::uint32_t step = 0; step < hops; ++step) {
    pattern.push_back(
        {step, members[(first + step) % members.size()], members[(first + step + 1) % members.size()], reduce});
  }
  return pattern;
}

Pattern star(std::uint32_t size) {
  Pattern pattern;
  for (std::uint32_t position = 1; position < size; ++position) pattern.push_back({0, position, 0, true});
  return pattern;
}

Pattern halving_tree(std::uint32_t size) {
  Pattern pattern;
  if (std::has_single_bit(size)) {
    for (std::uint32_t step = 0, distance = 1; distance < size; ++step, distance *= 2) {
      for (std::uint32_t to = 0; to < size; to += 2 * distance) pattern.push_back({step, to + distance, to, true});
    }
    return pattern;
  }
  for (std::uint32_t step = 0, left = size; left > 1; ++step) {
    const std::uint32_t skip = (left + 1) / 2;
    for (std::uint32_t from = skip; from < left; ++from) pattern.push_back({step, from, from - skip, true});
    left = skip;
  }
  return pattern;
}

Pattern trivance_tree(std::uint32_t size) {
  const int ring = static_cast<int>(size);
  const int core = static_cast<int>(largest_power(3, size));
  const int reach = core / 2;
  const auto at = [ring](int offset) { return static_cast<std::uint32_t>((offset + ring) % ring); };

  Pattern fold;
  const int distance = (ring - core + 1) / 2;
  for (int offset = reach + 1; offset <= ring / 2; ++offset)
    fold.push_back({0, at(offset), at(offset - distance), true});
  for (int offset = reach + 1; offset <= (ring - 1) / 2; ++offset) {
    fold.push_back({0, at(-offset), at(distance - offset), true});
  }

  Pattern tree;
  std::uint32_t step = 0;
  for (int power = 1; power < core; power *= 3, ++step) {
    const int outermost = reach - (3 * power) / 2;
    for (int centre = -outermost; centre <= outermost; centre += 3 * power) {
      tree.push_back({step, at(centre + power), at(centre), true});
      tree.push_back({step, at(centre - power), at(centre), true});
    }
  }
  return then(fold, tree);
}

RootedPattern binary_tree(std::uint32_t first, std::uint32_t size, std::uint32_t which) {
  // Nodes are numbered in order from 1, so that a node's height is its count of trailing zeros and the odd nodes are
  // the leaves. Moving every node on by one position therefore swaps leaves and inner nodes.
  const auto at = [=](std::uint32_t node) { return first + (node - 1 + which) % size; };
  const std::uint32_t root = std::bit_floor(size);
  Pattern pattern;
  for (std::uint32_t step = 0, bit = 1; bit < root; ++step, bit *= 2) {
    for (std::uint32_t node = bit; node <= size; node += 2 * bit) {
      const bool is_left_child = (node & 2 * bit) == 0 && node + bit <= size;
      pattern.push_back({step, at(node), at(is_left_child ? node + bit : node - bit), true});
    }
  }
  return {pattern, at(root)};
}

Pattern butterfly(std::uint32_t size, std::uint32_t radix) {
  const std::uint32_t core = largest_power(radix, size);
  const auto at = [=](std::uint32_t member) { return member * size / core; };
  Pattern fold;
  for (std::uint32_t member = 0; member < core; ++member) {
    for (std::uint32_t extra = at(member) + 1; extra < at(member + 1); ++extra) {
      fold.push_back({0, extra, at(member), true});
    }
  }
  Pattern exchange;
  for (std::uint32_t step = 0, distance = 1; distance < core; ++step, distance *= radix) {
    for (std::uint32_t turn = 1; turn < radix; ++turn) {
      for (std::uint32_t member = 0; member < core; ++member) {
        // Pairs must be mutual to keep the bits equal. Triples lie on a ring, as in Trivance.
        const std::uint32_t peer =
            radix == 2 ? member ^ distance : (member + (turn == 1 ? distance : core - distance)) % core;
        exchange.push_back({step, at(member), at(peer), true});
      }
    }
  }
  return then(then(fold, exchange), mirrored(fold));
}

}  // namespace shunt::schedule
