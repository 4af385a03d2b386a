#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <string>

#include "link/traffic.hpp"
#include "observe/call_clock.hpp"
#include "observe/call_ring.hpp"

namespace shunt::observe {

namespace pb {
class Rank;
}

/// Seconds since 1970.
double unix_time_of(Instant moment);

/// As in record.proto.
struct Wait {
  std::optional<std::uint64_t> call;
  std::string text;
  Duration idle{};
  std::vector<std::pair<std::uint32_t, std::string>> links;
};

/// A rank's flight recorder: its latest calls, what it waits for, and totals over its whole life. Its memory is
/// bounded. Each executor writes from its own thread, and any thread may read.
class Recorder {
 public:
  enum class Waiter : std::uint8_t { collective, transfers, device };
  /// Waits are told this often while they last.
  static constexpr Duration kWaitPeriod = std::chrono::milliseconds(100);

  using Describe = std::string (*)(const wire::Signature&);

  Recorder(std::uint32_t rails, Describe describe_call);
  /// For start-up only. It must outlive the calls that are recorded.
  void count(const link::Traffic& traffic) { traffic_.push_back(&traffic); }

  void start_host_call(std::uint64_t number, const wire::Signature& signature, std::uint64_t bytes) {
    host_start_ = host_clock_.start();
    host_bytes_ = bytes;
    host_.calls.add(number, signature, bytes, host_start_);
  }
  /// CallClock says what is brief.
  void finish_host_call(bool is_brief = false) {
    finish(host_, host_bytes_, host_start_, host_clock_.finish(is_brief));
  }
  /// A kernel tells only its collective and size, and only once it has ended.
  void add_device_call(const CallEntry& call);
  void tell_waits(Waiter waiter, std::vector<Wait> waits);

  /// The signature of a call, if this rank is in it or, on the host, has lately been.
  [[nodiscard]] std::optional<std::string> find_call(std::uint64_t number, bool on_device) const;
  [[nodiscard]] std::optional<CallEntry> latest_host_call() const;
  [[nodiscard]] std::uint64_t host_calls() const { return host_.count.get(); }
  /// Adds the calls and waits. Unless `whole`, it leaves out the samples, the older calls and most calls' text.
  void describe(pb::Rank& rank, bool whole) const;

 private:
  struct Executor {
    CallRing calls;
    link::Counter count;
    link::Counter bytes;
    link::Counter ticks;
  };

  struct Sample {
    Instant time;
    std::uint64_t calls = 0;
    std::uint64_t bytes = 0;
    Duration busy{};
    std::array<std::uint64_t, wire::kMaxRails> rail_bytes{};
  };

  void finish(Executor& executor, std::uint64_t bytes, Instant start, Instant end) {
    executor.calls.finish(end);
    executor.count.add(1);
    executor.bytes.add(bytes);
    executor.ticks.add((end - start).count());
    if (end >= next_sample_.load(std::memory_order_relaxed)) take_sample(end);
  }
  [[nodiscard]] Sample totals(Instant now) const;
  void take_sample(Instant now);
  /// Needs the lock.
  [[nodiscard]] std::vector<Wait> current_waits(Waiter waiter) const;
  void describe_samples(pb::Rank& rank) const;

  const std::uint32_t rails_;
  const Describe describe_call_;
  std::vector<const link::Traffic*> traffic_;
  Executor host_;
  Executor device_;
  CallClock host_clock_;
  Instant host_start_;  ///< These two are of the latest call.
  std::uint64_t host_bytes_ = 0;
  std::atomic<Instant> next_sample_{};

  mutable std::mutex mutex_;
  std::vector<Sample> samples_;
  Duration sample_period_ = std::chrono::milliseconds(50);
  std::array<std::pair<Instant, std::vector<Wait>>, 3> waits_;  ///< By waiter, with when they were told.
};

}  // namespace shunt::observe
