#pragma once

#include <deque>

#include "observe/recorder.hpp"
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
                  control::ControlPlane& control, observe::Recorder& recorder, Log log)
      : rank_(rank),
        timeout_(timeout),
        sequencer_(sequencer),
        health_(health),
        recorder_(recorder),
        slow_call_(false, timeout, health, control, log) {}

  void add(Work work) { queue_.push_back(std::move(work)); }
  /// For an empty queue, and a driver that stays until its operation is done. That one needs no ticket.
  void add_own(const Operation& operation) { own_ = &operation; }
  [[nodiscard]] bool has_own() const { return own_ != nullptr; }
  [[nodiscard]] bool empty() const { return own_ == nullptr && queue_.empty(); }
  /// True if anything happened.
  bool progress();
  /// Posts a call that takes long, and throws if it cannot complete.
  void watch(Instant now);
  void fail_all(const Error& error);
  [[nodiscard]] Error settle(const exec::CallsDiffer& difference) const { return slow_call_.settle(difference); }

 private:
  [[nodiscard]] const Operation& first() const { return own_ != nullptr ? *own_ : *queue_.front().operation; }
  void tell_wait(Duration idle);
  [[nodiscard]] std::string describe_running() const;
  [[nodiscard]] std::string describe_timeout() const;

  const std::uint32_t rank_;
  const Duration timeout_;
  Sequencer& sequencer_;
  const Health& health_;
  observe::Recorder& recorder_;
  SlowCall slow_call_;

  const Operation* own_ = nullptr;
  std::deque<Work> queue_;
  bool running_ = false;
  IdleTimer age_;
  IdleTimer idle_;
  Instant next_telling_;
};

}  // namespace shunt::runtime
