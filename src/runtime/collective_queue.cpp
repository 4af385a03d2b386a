#include "runtime/collective_queue.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace shunt::runtime {
namespace {

using namespace std::chrono_literals;

/// Rank 0 answers a time-out with a better error, unless it is the one that is stuck.
constexpr Duration kWaitForRollCall = 1s;
constexpr std::size_t kMostNamedLinks = 4;
/// A routine of this size that ends in its first pass has taken about a microsecond at most.
constexpr std::uint64_t kMostBriefBytes = 8 << 10;

}  // namespace

bool CollectiveQueue::progress() {
  if (empty() || (!running_ && !sequencer_.may_start())) return false;
  const bool starts = !std::exchange(running_, true);
  if (starts) {
    age_.reset();
    sequencer_.start(first());
    recorder_.start_host_call(sequencer_.completed(), sequencer_.call().signature, sequencer_.call().bytes);
  }
  exec::Executor& executor = sequencer_.executor();
  const bool moved = executor.progress() || starts;
  if (moved) idle_.reset();
  if (!executor.done()) return moved;
  recorder_.finish_host_call(starts && sequencer_.follows_routine() && sequencer_.call().bytes <= kMostBriefBytes);
  sequencer_.finish();
  running_ = false;
  if (executor.has_sequel() || std::exchange(own_, nullptr) != nullptr) return true;
  queue_.front().ticket->complete_one();
  queue_.pop_front();
  return true;
}

void CollectiveQueue::watch(Instant now) {
  if (empty()) return;
  const std::uint64_t number = sequencer_.completed();
  const Duration idle = running_ ? idle_.read(now) : Duration{};
  if (health_.troubled()) health_.check_collective(number, idle);
  if (!running_) return;
  if (age_.read(now) >= observe::Recorder::kWaitPeriod && now >= next_telling_) {
    next_telling_ = now + observe::Recorder::kWaitPeriod;
    tell_wait(idle);
  }
  const Duration timeout = timeout_of(first(), timeout_);
  if (age_.read(now) < std::min(slow_call_.patience(), timeout / 2)) return;
  slow_call_.post(number, exec::signature_of(first()), sequencer_.executor().routes(),
                  idle >= timeout ? std::optional(describe_timeout()) : std::nullopt);
  if (idle >= timeout + kWaitForRollCall)
    fail(ErrorCode::timed_out, "{}; rank 0, or a rank on the way to it, does not answer", describe_timeout());
}

void CollectiveQueue::tell_wait(Duration idle) {
  observe::Wait wait{sequencer_.completed(), describe_running(), idle};
  for (const transport::Line& line : sequencer_.executor().awaited()) {
    const std::pair link(line.peer, health_.name_way(line));
    if (wait.links.size() < kMostNamedLinks && std::ranges::count(wait.links, link) == 0) wait.links.push_back(link);
  }
  recorder_.tell_waits(observe::Recorder::Waiter::collective, {std::move(wait)});
}

std::string CollectiveQueue::describe_running() const { return exec::describe(exec::signature_of(first())); }

std::string CollectiveQueue::describe_timeout() const {
  std::vector<std::string> links;
  for (const transport::Line& line : sequencer_.executor().awaited()) {
    std::string link = health_.describe(line);
    if (links.size() < kMostNamedLinks && std::ranges::count(links, link) == 0) links.push_back(std::move(link));
  }
  return fmt::format("collective {}, {}, made no progress for {}: rank {} waits for {}", sequencer_.completed(),
                     describe_running(), describe_limit(timeout_of(first(), timeout_), timeout_), rank_, join(links));
}

void CollectiveQueue::fail_all(const Error& error) {
  for (const Work& work : queue_) work.ticket->fail(error);
  queue_.clear();
  own_ = nullptr;
}

}  // namespace shunt::runtime
