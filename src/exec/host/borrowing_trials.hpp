#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

namespace shunt::exec {

/// Finds out, for one kind and size of call, whether borrowing is quicker than passing through slots. That depends on
/// the caches that the ranks share, and threads move. So each cycle of calls starts by timing both ways. All ranks
/// count the same calls, and so try the same way at once.
class BorrowingTrials {
 public:
  /// Each way starts with the caches as the other left them, so its trial lasts for a few laps of the slots.
  explicit BorrowingTrials(std::uint64_t call_bytes) : trials_(std::max<std::uint64_t>(3, (4 << 20) / call_bytes)) {}

  [[nodiscard]] bool should_borrow() const {
    return position_ < 2 * trials_ ? position_ < trials_ : least_costs_[0] < least_costs_[1];
  }

  /// Ends a call.
  void record(double seconds_per_byte) {
    if (position_ == 0) least_costs_.fill(std::numeric_limits<double>::max());
    if (const std::uint32_t way = position_ / trials_; way < least_costs_.size())
      least_costs_[way] = std::min(least_costs_[way], seconds_per_byte);
    position_ = (position_ + 1) % (kTrialsInCycle * trials_);
  }

 private:
  static constexpr std::uint32_t kTrialsInCycle = 16;

  std::uint32_t trials_;  ///< Calls of each way.
  std::uint32_t position_ = 0;
  std::array<double, 2> least_costs_{};
};

}  // namespace shunt::exec
