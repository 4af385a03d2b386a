#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/clock.hpp"

namespace shunt::observe {

/// Dates the calls of one thread. Two readings of the clock would add a third to a *brief* call, which takes about a
/// microsecond at most. So one that comes within some 30 us of the last reading is put at the end of the call before,
/// and is taken to last as long as the quicker of the last two brief calls that were timed.
class CallClock {
 public:
  Instant start() {
    is_estimate_ = count_cycles() - cycles_at_reading_ < kCyclesPerReading;
    return start_ = is_estimate_ ? end_ : Clock::now();
  }

  Instant finish(bool is_brief) {
    if (is_brief && is_estimate_) return end_ = start_ + std::min(brief_times_[0], brief_times_[1]);
    end_ = std::max(Clock::now(), start_);
    if (is_brief) {
      brief_times_ = {end_ - start_, brief_times_[0]};
      cycles_at_reading_ = count_cycles();
    } else {
      cycles_at_reading_ -= kCyclesPerReading;
    }
    return end_;
  }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kCyclesPerReading = 1 << 16;
  static std::uint64_t count_cycles() { return __builtin_ia32_rdtsc(); }
#else
  static constexpr std::uint64_t kCyclesPerReading = 0;
  static std::uint64_t count_cycles() { return 0; }
#endif

  std::uint64_t cycles_at_reading_ = 0;
  bool is_estimate_ = false;
  Instant start_;
  Instant end_;
  std::array<Duration, 2> brief_times_{};
};

}  // namespace shunt::observe
