#pragma once

#include <deque>

#include "runtime/health.hpp"
#include "runtime/idle_timer.hpp"
#include "runtime/sequencer.hpp"
#include "runtime/slow_call.hpp"
#include "runtime/ticket.hpp"

namespace shunt::runtime {

/// The collectives that have been issued, of which the first is running. It belongs to the driving thread.
class CollectiveQueue {
 public:
  CollectiveQueue(std::uint32_t rank, Duration timeout, Sequencer& sequencer, const Health& health,
                  control::ControlPlane& control, Log log)
      : rank_(rank),
        timeout_(timeout),
        sequencer_(sequencer),
        health_(health),
        slow_call_(false, timeout, health, control, log) {}

  void add(Work work) { queue_.push_back(std::move(work)); }
  [[nodiscard]] bool empty() const { return queue_.empty(); }
  /// True if anything happened.
  bool progress();
  /// Posts a call that takes long, and throws if it cannot complete.
  void watch(Instant now);
  void fail_all(const Error& error);

 private:
  [[nodiscard]] std::string describe_running() const;
  [[nodiscard]] std::string describe_timeout() const;

  const std::uint32_t rank_;
  const Duration timeout_;
  Sequencer& sequencer_;
  const Health& health_;
  SlowCall slow_call_;

  std::deque<Work> queue_;
  bool running_ = false;
  IdleTimer age_;
  IdleTimer idle_;
};

}  // namespace shunt::runtime
