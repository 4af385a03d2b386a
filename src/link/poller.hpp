#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/descriptor.hpp"
#include "transport/connection.hpp"

namespace shunt::link {

/// How the thread that drives a set of links waits: it spins briefly, and then sleeps on whatever refused it.
///
/// The thread works in passes. A pass tries everything that it could do, and ends with `worked` or `idle`.
class Poller {
 public:
  /// What a short wait is spent on.
  enum class Manner : std::uint8_t {
    spin,   ///< Each peer has a core of its own.
    yield,  ///< All peers are on this host, and need this core. Handing it over is far cheaper than being woken.
    sleep,
  };

  explicit Poller(Manner manner);
  [[nodiscard]] Manner manner() const { return manner_; }

  /// Notes that an attempt of this pass has to wait for `connection`.
  void refused(transport::Connection& connection, transport::Direction direction) {
    refusals_.push_back({&connection, direction});
  }
  /// Notes that an attempt which failed earlier in this pass might succeed now.
  void stay_awake() { awake_ = true; }

  void worked() {
    refusals_.clear();
    awake_ = false;
    idle_passes_ = 0;
  }
  /// Adds more to wake up for, and returns when to wake up anyway.
  using Interests = std::function<Instant(std::vector<pollfd>&)>;
  /// Returns after at most `limit`. True if it slept.
  bool idle(Duration limit, const Interests& more = {});

  /// Ends the present or next sleep. Any thread may call it.
  void interrupt();

 private:
  struct Refusal {
    transport::Connection* connection;
    transport::Direction direction;
  };

  void yield(Instant now);
  void sleep(Instant deadline, const Interests& more);

  std::vector<Refusal> refusals_;
  std::vector<pollfd> interests_;
  bool awake_ = false;

  const Manner manner_;
  const Duration longest_spin_;
  Duration spin_;
  unsigned idle_passes_ = 0;
  Instant idle_since_;
  Instant next_yield_;
  Duration pause_{};
  std::uint64_t quick_yields_ = 0;  ///< In a row.

  Waker waker_;
  std::atomic<bool> sleeping_ = false;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace shunt::link
