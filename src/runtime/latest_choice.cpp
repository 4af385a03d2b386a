#include "runtime/latest_choice.hpp"

namespace shunt::runtime {

void LatestChoice::change(const VerifiedPointer& schedule, const adapt::Plan& plan, Occasion occasion) {
  const bool on_device = occasion.slot == Occasion::kHostSlots;
  const std::scoped_lock lock(mutex_);
  if (plans_[on_device].epoch != plan.epoch) {
    plans_[on_device] = plan;
    if (!on_device) std::fill_n(schedules_.begin(), Occasion::kHostSlots, nullptr);
  }
  schedules_[occasion.slot] = schedule;
  repeat(occasion);
}

std::optional<Chosen> LatestChoice::read() const {
  const std::scoped_lock lock(mutex_);
  const auto occasion = std::bit_cast<Occasion>(occasion_.load(std::memory_order_relaxed));
  if (!schedules_[occasion.slot]) return std::nullopt;
  return Chosen{schedules_[occasion.slot], plans_[occasion.slot == Occasion::kHostSlots], occasion};
}

}  // namespace shunt::runtime
