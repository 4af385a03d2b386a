#include "link/poller.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace shunt::link {
namespace {

using std::chrono::microseconds;

/// Reading the clock costs as much as a pass over shared memory, and the shortest waits need not pay for it.
constexpr unsigned kUntimedPasses = 4;
/// A yield that takes this long has given the core to a thread that keeps it for a whole time slice. A sleeper would
/// have been let back in at once, so for a while this thread sleeps instead.
constexpr Duration kSlowYield = microseconds(1500);
/// That thread may be a peer with work of its own, so the pause starts short, and doubles while slow yields recur.
constexpr Duration kShortestPause = microseconds(500);
constexpr Duration kLongestPause = microseconds(250'000);
constexpr unsigned kQuickYieldsToForget = 16;

Duration longest_spin_of(Poller::Manner manner) {
  return microseconds(manner == Poller::Manner::spin ? 100 : manner == Poller::Manner::yield ? 1000 : 2);
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

Poller::Poller(Manner manner) : manner_(manner), longest_spin_(longest_spin_of(manner)), spin_(longest_spin_) {}

bool Poller::idle(Duration limit, const Interests& more) {
  const unsigned untimed_passes = manner_ == Manner::yield ? 1 : kUntimedPasses;
  bool slept = false;
  if (!std::exchange(awake_, false) && ++idle_passes_ >= untimed_passes) {
    const Instant now = Clock::now();
    if (idle_passes_ == untimed_passes) idle_since_ = now;
    slept = now - idle_since_ >= spin_ || now < next_yield_;
    if (slept) {
      sleep(now + limit, more);
      // Spin for as long as waits tend to be short. Waits for a slow network would only burn the core.
      spin_ = Clock::now() - idle_since_ < 2 * longest_spin_ ? longest_spin_ : spin_ / 2;
    } else if (manner_ == Manner::yield) {
      yield(now);
    }
  }
  refusals_.clear();
  if (manner_ != Manner::yield) relax();
  return slept;
}

void Poller::yield(Instant now) {
  sched_yield();
  const Instant back = Clock::now();
  if (back - now < kSlowYield) {
    ++quick_yields_;
    return;
  }
  pause_ = std::exchange(quick_yields_, 0) >= kQuickYieldsToForget
               ? kShortestPause
               : std::clamp(2 * pause_, kShortestPause, kLongestPause);
  next_yield_ = back + pause_;
}

void Poller::sleep(Instant deadline, const Interests& more) {
  interests_.clear();
  bool ready = false;
  for (const auto& [connection, direction] : refusals_) {
    const std::optional<pollfd> interest = connection->arm(direction);
    ready |= !interest;
    interests_.push_back(interest.value_or(pollfd{-1, 0, 0}));
  }
  if (more) deadline = std::min(deadline, more(interests_));
  interests_.push_back(waker_.interest());

  sleeping_ = true;
  if (!interrupted_.exchange(false) && !ready) poll_until(interests_, deadline);
  sleeping_ = false;

  if (interests_.back().revents != 0) waker_.clear();
  for (std::size_t index = 0; index < refusals_.size(); ++index) {
    refusals_[index].connection->disarm(interests_[index].revents);
  }
}

void Poller::interrupt() {
  interrupted_ = true;
  if (sleeping_) waker_.wake();
}

}  // namespace shunt::link
