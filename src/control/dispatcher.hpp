#pragma once

#include <array>
#include <deque>
#include <optional>
#include <set>

#include "control/delegates.hpp"
#include "control/meeting.hpp"
#include "control/plan_exchange.hpp"
#include "control/roll_call.hpp"
#include "control/tree.hpp"

namespace shunt::control {

/// Routes control messages along the tree and hands each to whoever deals with it. It belongs to the control thread.
class Dispatcher {
 public:
  Dispatcher(transport::Switchboard& switchboard, const Membership& membership, Duration timeout, Observer& observer,
             Stager& stager);

  /// These take effect in the next `work`.
  void send(pb::Message message);
  void request(const adapt::Change& change, std::promise<std::optional<Error>> answer) {
    plans_.request(change, std::move(answer));
  }
  void announce_failure(const Error& error, std::uint64_t first_doomed);

  /// Does all that is due. Adds what to wait for, and returns until when.
  Instant work(std::vector<pollfd>& interests);
  void leave(const Departure& departure);

 private:
  void send_queued();
  void route(const pb::Message& message, std::uint32_t from);
  /// False if the failure tells nothing new.
  bool on_failure(const pb::Failure& failure);
  void on_goodbye(std::uint32_t rank, const pb::Goodbye& goodbye);
  void on_post(std::uint32_t rank, const pb::Post& post);
  void on_end(std::uint32_t neighbour, const std::string& cause);

  const Membership& membership_;
  Observer& observer_;
  Tree tree_;
  PlanExchange plans_;
  std::array<RollCall, 2> roll_calls_;  ///< For the host executor, and for the device's.
  std::deque<pb::Message> queued_;
  std::optional<std::uint64_t> first_doomed_;
  std::set<std::uint32_t> departed_;
};

}  // namespace shunt::control
