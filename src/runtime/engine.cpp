#include "runtime/engine.hpp"

#include "base/fail.hpp"
#include "base/thread.hpp"
#include "kernels/float_mode.hpp"

namespace shunt::runtime {
namespace {

/// Deadlines are checked after every sleep, which is at most this long, and after this many passes with none.
constexpr auto kLongestSleep = std::chrono::milliseconds(50);
constexpr unsigned kPassesPerWatch = 256;
/// A caller that comes back sooner finds the queues undriven, and so need not wake a thread.
constexpr auto kTimeToTakeOver = std::chrono::milliseconds(10);

}  // namespace

Engine::Engine(CollectiveQueue& collectives, TransferQueues& transfers, const link::Network& network, bool spans_hosts,
               Health& health, std::function<void(const Error&)> announce)
    : collectives_(collectives),
      transfers_(transfers),
      poller_(network.poller),
      keeper_(network.keeper),
      spans_hosts_(spans_hosts),
      health_(health),
      announce_(std::move(announce)) {
  if (spans_hosts) ensure_progress_thread();
}

Engine::~Engine() { stop(); }

void Engine::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  undriven_.notify_all();
  poller_.interrupt();
  if (thread_.joinable()) thread_.join();
}

bool Engine::admits(const Ticket& ticket) const {
  if (auto failure = health_.failure()) throw Error(*failure);
  return !ticket.done();
}

void Engine::submit(const std::shared_ptr<Ticket>& ticket) {
  inbox_.push_back(ticket);
  has_mail_.store(true, std::memory_order_release);
  pending_ = true;
}

void Engine::start(const std::shared_ptr<Ticket>& ticket) {
  const std::scoped_lock lock(mutex_);
  if (!admits(*ticket)) return;
  ensure_progress_thread();
  submit(ticket);
  driven_ ? poller_.interrupt() : undriven_.notify_one();
}

void Engine::run(const std::shared_ptr<Ticket>& ticket) {
  std::unique_lock lock(mutex_);
  if (!admits(*ticket)) return;
  inbox_.reserve(inbox_.size() + 1);  // Nothing may throw between claiming and driving.
  const bool drives = claim();
  // The present driver may leave before this ticket is done.
  if (!drives) ensure_progress_thread();
  submit(ticket);
  if (drives) {
    take_turn(lock, ticket.get());
  } else {
    driven_ ? poller_.interrupt() : undriven_.notify_one();
  }
  lock.unlock();
  ticket->wait();
}

void Engine::run(const Operation& collective) {
  const bool drives = claim();
  if (!drives || pending_ || health_.troubled()) {
    if (drives) resign();
    return run(std::make_shared<Ticket>(std::vector{collective}));
  }
  collectives_.add_own(collective);
  try {
    drive_until([this] { return !collectives_.has_own(); });
  } catch (const std::exception&) {
    const bool is_complete = !collectives_.has_own();
    const Error first = fail_all_on_exception();
    resign();
    if (is_complete) return;
    throw Error(first);
  }
  resign();
}

inline void Engine::resign() {
  turns_.add(1);
  driven_ = false;
  if (!pending_ && idle_waiters_ == 0) return;
  const std::scoped_lock lock(mutex_);
  undriven_.notify_all();
  idle_.notify_all();
}

void Engine::wait_until_idle() {
  std::unique_lock lock(mutex_);
  ++idle_waiters_;
  idle_.wait(lock, [&] { return (!driven_ || tending_) && !pending_; });
  --idle_waiters_;
}

void Engine::ensure_progress_thread() {
  if (!thread_.joinable()) thread_ = start_thread("shunt-progress", [this] { serve(); });
}

void Engine::serve() {
  const auto is_needed = [&] { return stopping_ || (pending_ && !driven_); };
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const std::uint64_t turns = turns_.get();
    if (!spans_hosts_) undriven_.wait(lock, is_needed);
    if (undriven_.wait_for(lock, kTimeToTakeOver, is_needed)) {
      if (!stopping_ && claim()) take_turn(lock, nullptr);
    } else if (turns_.get() == turns && claim()) {
      // A caller resigns without the lock, so it may have left work since the wait ended.
      pending_ ? take_turn(lock, nullptr) : tend_links(lock);
    }
  }
}

void Engine::tend_links(std::unique_lock<std::mutex>& lock) {
  tending_ = true;
  idle_.notify_all();
  lock.unlock();
  try {
    for (bool first = true; !has_mail_ && !stopping_; first = false) keeper_.end_pass(first, std::chrono::hours(1));
  } catch (const std::exception& exception) {
    fail_all(as_error(exception));
  }
  lock.lock();
  tending_ = false;
  driven_ = false;
}

void Engine::take_turn(std::unique_lock<std::mutex>& lock, const Ticket* own) {
  lock.unlock();
  try {
    drive_until([own] { return own != nullptr && own->done(); });
  } catch (const std::exception&) {
    fail_all_on_exception();
  }
  lock.lock();
  turns_.add(1);
  pending_ = !inbox_.empty() || !collectives_.empty() || !transfers_.empty();
  driven_ = false;
  (pending_ ? undriven_ : idle_).notify_all();
}

Error Engine::fail_all_on_exception() {
  try {
    throw;
  } catch (const link::ConnectionLost& lost) {
    return fail_all(health_.explain(lost));
  } catch (const exec::CallsDiffer& difference) {
    return fail_all(collectives_.settle(difference));
  } catch (const std::exception& exception) {
    return fail_all(as_error(exception));
  }
}

template <typename Predicate>
void Engine::drive_until(Predicate is_over) {
  // Any of several threads may drive a call, and its bits must not depend on which, or on how the caller rounds.
  const kernels::DefaultFloatMode mode;
  bool slept = false;
  for (unsigned pass = 1; !is_over(); ++pass) {
    if (has_mail_.load(std::memory_order_acquire)) take_inbox();
    if (collectives_.empty() && transfers_.empty()) return;
    if (slept || pass % kPassesPerWatch == 0 || health_.troubled()) {
      const Instant now = Clock::now();
      collectives_.watch(now);
      transfers_.watch(now);
    }
    bool moved = collectives_.progress();
    if (!transfers_.empty()) moved |= transfers_.progress();
    slept = keeper_.end_pass(moved, kLongestSleep);
  }
}

void Engine::take_inbox() {
  {
    const std::scoped_lock lock(mutex_);
    taken_.swap(inbox_);
    has_mail_.store(false, std::memory_order_relaxed);
  }
  for (const std::shared_ptr<Ticket>& ticket : taken_) {
    for (const Operation& operation : ticket->operations) {
      if (exec::is_transfer(operation.collective)) {
        transfers_.add({ticket, &operation});
      } else {
        collectives_.add({ticket, &operation});
      }
    }
  }
  taken_.clear();
}

// The others are told before any caller here is, since a caller may end the process at once.
Error Engine::fail_all(const Error& error) {
  health_.halt(error);
  Error first = health_.failure().value_or(error);
  announce_(first);
  {
    const std::scoped_lock lock(mutex_);
    taken_.insert(taken_.end(), inbox_.begin(), inbox_.end());
    inbox_.clear();
  }
  for (const std::shared_ptr<Ticket>& ticket : std::exchange(taken_, {})) ticket->fail(first);
  collectives_.fail_all(first);
  transfers_.fail_all(first);
  return first;
}

}  // namespace shunt::runtime
