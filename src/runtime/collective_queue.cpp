#include "runtime/collective_queue.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace shunt::runtime {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPostAfter = 1s;
/// Rank 0 answers a time-out with a better error, unless it is the one that is stuck.
constexpr Duration kWaitForRollCall = 1s;
constexpr Duration kLongSilence = 5s;
constexpr std::size_t kMostNamedLinks = 4;

}  // namespace

bool CollectiveQueue::progress() {
  if (queue_.empty() || (!running_ && !sequencer_.may_start())) return false;
  bool moved = !running_;
  if (!running_) {
    running_ = true;
    posted_waiting_ = posted_timeout_ = false;
    age_.reset();
    next_look_at_links_ = {};
    sequencer_.start(*queue_.front().operation);
  }
  exec::Executor& executor = sequencer_.executor();
  moved |= executor.progress();
  if (moved) idle_.reset();
  if (executor.done()) {
    sequencer_.finish();
    running_ = false;
    queue_.front().ticket->complete_one();
    queue_.pop_front();
  }
  return moved;
}

void CollectiveQueue::watch(Instant now) {
  if (queue_.empty()) return;
  const std::uint64_t number = sequencer_.completed();
  const Duration idle = running_ ? idle_.read(now) : Duration{};
  if (health_.troubled()) health_.check_collective(number, idle);
  if (!running_) return;
  if (age_.read(now) >= std::min(kPostAfter, timeout_ / 2) && !std::exchange(posted_waiting_, true)) {
    control_.post_waiting(number, describe_running());
  }
  if (idle >= std::min(kPostAfter, timeout_ / 2) && now >= next_look_at_links_) look_for_silent_links(now);
  if (idle >= timeout_ && !std::exchange(posted_timeout_, true)) control_.post_timed_out(number, describe_timeout());
  if (idle >= timeout_ + kWaitForRollCall) throw Error(ErrorCode::timed_out, describe_timeout());
}

void CollectiveQueue::look_for_silent_links(Instant now) {
  next_look_at_links_ = now + kPostAfter;
  for (const link::Multiplexer* multiplexer : sequencer_.executor().routes()) {
    if (multiplexer->silence() < std::min(kLongSilence, timeout_ / 2)) continue;
    const std::string text =
        fmt::format("nothing from rank {} gets through to {}", rank_, health_.describe(multiplexer->line()));
    log_.warn(text + "; the call waits until SHUNT_TIMEOUT");
    control_.post_silent(sequencer_.completed(), text);
    next_look_at_links_ = Instant::max();
    return;
  }
}

std::string CollectiveQueue::describe_running() const {
  return exec::describe(exec::signature_of(*queue_.front().operation));
}

std::string CollectiveQueue::describe_timeout() const {
  std::vector<std::string> links;
  for (const transport::Line& line : sequencer_.executor().awaited()) {
    std::string link = health_.describe(line);
    if (links.size() < kMostNamedLinks && std::ranges::count(links, link) == 0) links.push_back(std::move(link));
  }
  return fmt::format("collective {}, {}, made no progress for {:g} s (SHUNT_TIMEOUT): rank {} waits for {}",
                     sequencer_.completed(), describe_running(), to_seconds(timeout_), rank_, join(links));
}

void CollectiveQueue::fail_all(const Error& error) {
  for (const Work& work : queue_) work.ticket->fail(error);
  queue_.clear();
}

}  // namespace shunt::runtime
