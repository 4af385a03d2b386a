#include "runtime/ticket.hpp"

#include "base/clock.hpp"

namespace shunt::runtime {
namespace {

/// Short, since the waiter competes for a core with the thread that does its work.
constexpr auto kSpin = std::chrono::microseconds(5);

}  // namespace

void Ticket::complete_one() {
  if (--remaining_ == 0) finish();
}

void Ticket::fail(const Error& error) {
  if (done_) return;
  error_ = error;
  finish();
}

// Each side sets its flag and then reads the other's, so a sleeper is never missed.
void Ticket::finish() {
  done_ = true;
  if (!has_sleeper_) return;
  const std::scoped_lock lock(mutex_);
  finished_.notify_all();
}

void Ticket::wait() {
  if (!done_) {
    const Instant end_of_spin = Clock::now() + kSpin;
    while (!done_ && Clock::now() < end_of_spin) {
    }
    std::unique_lock lock(mutex_);
    has_sleeper_ = true;
    finished_.wait(lock, [&] { return done(); });
  }
  if (error_) throw Error(*error_);
}

}  // namespace shunt::runtime
