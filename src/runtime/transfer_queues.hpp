#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "exec/transfer.hpp"
#include "runtime/health.hpp"
#include "runtime/idle_timer.hpp"
#include "runtime/ticket.hpp"

namespace shunt::runtime {

/// The sends and receives that have been issued, in order for each peer and direction. They have links of their own,
/// which no plan closes. It belongs to the driving thread.
class TransferQueues {
 public:
  TransferQueues(std::uint32_t rank, Duration timeout, const link::Network& network, const Health& health)
      : rank_(rank), timeout_(timeout), network_(network), health_(health) {}

  void add(Work work);
  [[nodiscard]] bool empty() const { return busy_.empty(); }
  /// True if anything happened.
  bool progress();
  /// Throws if a transfer cannot complete.
  void watch(Instant now);
  void fail_all(const Error& error);
  std::size_t drain();

 private:
  struct Queue {
    std::deque<Work> waiting;
    std::optional<exec::Transfer> running;
    IdleTimer idle;

    void complete_first();
  };
  struct Peer {
    std::optional<link::Link> link;  ///< None to this rank itself.
    Queue sends;
    Queue receives;

    [[nodiscard]] bool empty() const { return sends.waiting.empty() && receives.waiting.empty(); }
  };

  bool progress(Queue& queue, link::Link& link) const;
  bool progress_own(Peer& self) const;

  const std::uint32_t rank_;
  const Duration timeout_;
  const link::Network network_;
  const Health& health_;
  std::map<std::uint32_t, Peer> peers_;
  std::vector<Peer*> busy_;
};

}  // namespace shunt::runtime
