#pragma once

#include <bit>
#include <map>

#include "helpers.hpp"

namespace shunt::schedule {

/// Makes a right but wasteful flow, with relays, extra values, local work, swaps and values that nothing reads.
class RandomFlow {
 public:
  RandomFlow(Random& random, Collective collective, std::uint32_t ranks, Flow ends)
      : random_(random), collective_(collective), ranks_(ranks), flow_(std::move(ends)) {
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      if (has_input(collective, flow_, rank)) state_[{rank, 0}] = 1U << rank;
    }
    for (const auto& entry : state_) parts_.push_back(entry.first);
  }

  Flow make() {
    for (std::uint32_t steps = random_.below(6); steps > 0 || parts_.size() > 1; steps -= std::min(steps, 1U)) {
      add_random_step();
    }
    for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
      const Slot output{rank, 0};
      if (!has_output(collective_, flow_, rank) || state_[output] == state_[parts_[0]]) continue;
      add(parts_[0], output, false);
    }
    return flow_;
  }

 private:
  using Slot = std::pair<std::uint32_t, std::uint32_t>;

  void add(Slot from, Slot to, bool reduce) {
    flow_.transfers.push_back({step_, from.first, to.first, reduce, random_.below(2), from.second, to.second});
  }

  /// Keeps the step only if it leaves every contribution somewhere that `parts_` can name.
  void add_random_step() {
    const std::size_t size_before = flow_.transfers.size();
    std::map<Slot, std::uint32_t> next = state_;
    std::map<Slot, bool> reduced;
    for (std::uint32_t tries = 1 + random_.below(2 * ranks_); tries > 0; --tries) {
      const auto [from, value] = *std::next(state_.begin(), random_.below(state_.size()));
      const Slot to{random_.below(ranks_), random_.one_in(3) ? random_.below(3) : 0};
      const bool reduce = state_.contains(to) && (next[to] & value) == 0 && !random_.one_in(5);
      if (!reduced.emplace(to, reduce).second && !(reduce && reduced[to])) continue;
      next[to] = reduce ? next[to] | value : value;
      add(from, to, reduce);
    }
    if (!choose_parts(next)) return flow_.transfers.resize(size_before);
    state_ = next;
    step_ += 1 + random_.below(2);
  }

  bool choose_parts(const std::map<Slot, std::uint32_t>& state) {
    std::multimap<int, Slot, std::greater<>> by_size;
    for (const auto& [slot, value] : state) by_size.emplace(std::popcount(value), slot);
    std::vector<Slot> parts;
    std::uint32_t covered = 0;
    for (const auto& [size, slot] : by_size) {
      if ((covered & state.at(slot)) != 0) continue;
      covered |= state.at(slot);
      parts.push_back(slot);
    }
    if (covered != (reduces(collective_) ? (1U << ranks_) - 1 : 1U << flow_.source) || parts.size() > parts_.size()) {
      return false;
    }
    parts_ = parts;
    return true;
  }

  Random& random_;
  Collective collective_;
  std::uint32_t ranks_;
  Flow flow_;
  std::uint32_t step_ = 0;
  std::map<Slot, std::uint32_t> state_;  ///< A bit for each contribution.
  std::vector<Slot> parts_;              ///< Values that together hold each contribution once.
};

}  // namespace shunt::schedule
