#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <optional>

#include "adapt/plan.hpp"
#include "runtime/schedule_files.hpp"

namespace shunt::runtime {

/// What of a call bears on the choice of its schedule. It fits one word.
struct Occasion {
  static constexpr std::uint64_t kMostBytes = (std::uint64_t{1} << 51) - 1;
  /// The host publishes a choice once, in a slot, and later calls only name that. The device has the slot after these.
  static constexpr std::size_t kHostSlots = 15;

  static Occasion of(Collective collective, DataType type, std::uint64_t bytes, bool follows_plan) {
    return {bytes & kMostBytes, static_cast<std::uint64_t>(collective) & 0xf, static_cast<std::uint64_t>(type) & 0xf,
            follows_plan, kHostSlots};
  }

  std::uint64_t bytes : 51;  ///< Of the larger buffer.
  std::uint64_t collective : 4;
  std::uint64_t type : 4;
  std::uint64_t follows_plan : 1;  ///< 0 if the plan is known to have left the call to its default.
  std::uint64_t slot : 4;
};

struct Chosen {
  VerifiedPointer schedule;
  adapt::Plan plan;
  Occasion occasion{};
};

/// Keeps what is needed to explain the latest choice of a schedule, should anyone ask.
class LatestChoice {
 public:
  /// For a call under another schedule or plan than the last of its slot.
  void change(const VerifiedPointer& schedule, const adapt::Plan& plan, Occasion occasion);
  /// For any other call. It costs one plain store.
  void repeat(Occasion occasion) { occasion_.store(std::bit_cast<std::uint64_t>(occasion), std::memory_order_relaxed); }

  /// Empty before the first call.
  [[nodiscard]] std::optional<Chosen> read() const;

 private:
  mutable std::mutex mutex_;
  std::array<VerifiedPointer, Occasion::kHostSlots + 1> schedules_;  ///< By slot.
  std::array<adapt::Plan, 2> plans_;                                 ///< The host's and the device's.
  std::atomic<std::uint64_t> occasion_ = 0;
};

}  // namespace shunt::runtime
