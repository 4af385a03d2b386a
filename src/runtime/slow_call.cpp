#include "runtime/slow_call.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shunt::runtime {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeUntilSlow = 1s;
constexpr Duration kLongSilence = 5s;
/// A census takes at most a second, unless rank 0 is frozen.
constexpr Duration kWaitForCensus = 2s;

}  // namespace

Duration SlowCall::patience() const { return std::min(kTimeUntilSlow, timeout_ / 2); }

void SlowCall::post(std::uint64_t call, const wire::Signature& signature, const std::vector<link::Multiplexer*>& routes,
                    const std::optional<std::string>& timed_out) {
  if (std::exchange(call_, call) != call) {
    next_look_ = {};
    posted_timeout_ = false;
    control_.post_waiting({call, on_device_}, exec::describe(signature));
  }
  if (Clock::now() >= next_look_) look_for_silence(routes);
  if (timed_out && !std::exchange(posted_timeout_, true)) control_.post_timed_out({call, on_device_}, *timed_out);
}

Error SlowCall::settle(const exec::CallsDiffer& difference) const {
  const control::CallNumber call{difference.call, on_device_};
  if (!health_.failure()) {
    control_.post_waiting(call, exec::describe(difference.own));
    control_.post_waiting(call, exec::describe(difference.theirs), difference.peer);
  }
  return health_.await_failure(kWaitForCensus).value_or(difference);
}

void SlowCall::look_for_silence(const std::vector<link::Multiplexer*>& routes) {
  const auto silent = std::ranges::find_if(
      routes, [&](const link::Multiplexer* route) { return route->silence() >= std::min(kLongSilence, timeout_ / 2); });
  next_look_ = silent == routes.end() ? Clock::now() + kTimeUntilSlow : Instant::max();
  if (silent == routes.end()) return;
  const control::Membership& membership = health_.membership();
  const std::string text = fmt::format("no path is left between {} and {}", membership.describe(membership.rank),
                                       membership.describe((*silent)->line().peer));
  log_.warn(text + "; the call fails unless one returns soon");
  control_.post_silent({call_.value_or(0), on_device_}, text);
}

}  // namespace shunt::runtime
