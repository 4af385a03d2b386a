#pragma once

#include <cstdint>

#include "wire/program.hpp"

namespace shunt::wire {

/// Walks one list of a lane through all rounds, in the order that program.hpp describes.
class Cursor {
 public:
  constexpr Cursor() = default;
  constexpr Cursor(const Instruction* list, std::uint32_t size, std::uint64_t rounds, std::uint32_t lag)
      : list_(list), size_(size), rounds_(rounds), lag_(lag), iteration_(size == 0 ? kEnd : start_of(0)) {}

  [[nodiscard]] constexpr bool done() const { return iteration_ == kEnd; }
  [[nodiscard]] constexpr const Instruction& instruction() const { return list_[index_]; }
  [[nodiscard]] constexpr std::uint32_t index() const { return index_; }
  [[nodiscard]] constexpr std::uint64_t round() const { return iteration_ - start_of(index_); }
  /// The greatest value once the list is done.
  [[nodiscard]] constexpr std::uint64_t iteration() const { return iteration_; }

  /// Whether instruction `index` of this list has finished `round`.
  [[nodiscard]] constexpr bool passed(std::uint32_t index, std::uint64_t round) const {
    const std::uint64_t iteration = start_of(index) + round;
    return iteration_ > iteration || (iteration_ == iteration && index_ > index);
  }

  constexpr void advance() {
    if (++index_ < size_ && start_of(index_) <= iteration_) return;
    ++iteration_;
    while (first_ < size_ && start_of(first_) + rounds_ <= iteration_) ++first_;
    index_ = first_;
    if (first_ == size_) {
      iteration_ = kEnd;
    } else if (start_of(first_) > iteration_) {
      iteration_ = start_of(first_);
    }
  }

 private:
  static constexpr std::uint64_t kEnd = ~std::uint64_t{0};

  [[nodiscard]] constexpr std::uint64_t start_of(std::uint32_t index) const {
    return std::uint64_t{list_[index].step} * lag_;
  }

  const Instruction* list_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint64_t rounds_ = 0;
  std::uint32_t lag_ = 0;
  std::uint32_t first_ = 0;  ///< The first instruction that has rounds left.
  std::uint32_t index_ = 0;
  std::uint64_t iteration_ = kEnd;
};

/// Where a lane stands in a call, and what it may do next. Executors and the verifier share these rules.
struct LaneCursors {
  /// `rounds` and `lag` are at least 1.
  constexpr LaneCursors(const Lane& lane, const Instruction* instructions, const Scratch* scratch_table,
                        std::uint64_t rounds, std::uint32_t step_lag)
      : sends(instructions + lane.sends.begin, lane.sends.count, rounds, step_lag),
        receives(instructions + lane.receives.begin, lane.receives.count, rounds, step_lag),
        scratch(scratch_table + lane.scratch.begin),
        lag(step_lag) {}
  constexpr LaneCursors() = default;

  [[nodiscard]] constexpr std::uint64_t copies_of(Place place) const {
    return std::uint64_t{scratch[place].span} * lag + 1;
  }

  /// Sends also keep within `lag` iterations of the receives. Unpaced flows starve each other on a shared NIC.
  [[nodiscard]] constexpr bool may_send() const {
    if (sends.done()) return false;
    if (sends.iteration() > lag && sends.iteration() - lag > receives.iteration()) return false;
    const std::uint32_t after = sends.instruction().after;
    return after == kNone || receives.passed(after, sends.round());
  }

  [[nodiscard]] constexpr bool may_receive() const {
    if (receives.done()) return false;
    const Instruction& next = receives.instruction();
    const std::uint64_t round = receives.round();
    if (next.after != kNone && !sends.passed(next.after, round)) return false;
    if (next.target == kOutput || scratch[next.target].last_send == kNone) return true;
    const std::uint64_t copies = copies_of(next.target);
    return round < copies || sends.passed(scratch[next.target].last_send, round - copies);
  }

  Cursor sends;
  Cursor receives;
  const Scratch* scratch = nullptr;
  std::uint32_t lag = 1;
};

}  // namespace shunt::wire
