#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "sim/call_plan.hpp"
#include "wire/cursor.hpp"

namespace shunt::sim {

/// Takes every lane of every rank through one call, as exec::LaneRun does, with whole messages and no data.
class CallRun {
 public:
  /// Keeps references to both. `number` goes into the call's notices.
  CallRun(const CallPlan& plan, Network& network, std::uint32_t number);

  void start();
  void on_notice(const Notice& notice);

  [[nodiscard]] bool done() const { return running_lanes_ == 0; }
  [[nodiscard]] std::uint64_t messages_sent() const { return messages_sent_; }

 private:
  struct Lane {
    const CallPlan::Rank* rank = nullptr;
    const wire::Lane* ranges = nullptr;
    std::uint64_t rounds = 0;
    wire::LaneCursors cursors;
    std::uint32_t ready_instructions = 0;  ///< Of the next message to send.
    double sends_at = kNever;              ///< When that message's start-up ends, once it has begun.
    double received_at = -kNever;          ///< When the last message of a first round was taken.
    double alarm = -kNever;                ///< The latest that was set for receiving.
    bool in_message = false;
    bool is_running = false;
  };
  struct Message {
    std::uint32_t channel;
    std::uint32_t missing_parts;  ///< It has a part for each connection that its pieces take.
    std::uint64_t slices;
    double start_up_ns;
  };
  struct Channel {
    Queue messages;
    std::uint32_t count = 0;
    std::uint64_t slices = 0;
  };

  [[nodiscard]] std::uint32_t lane_at(std::uint32_t position, std::uint32_t lane) const;
  void run_woken_lanes();
  bool send(std::uint32_t index);
  [[nodiscard]] double gather_parts(const Lane& lane);
  void post(std::uint32_t channel, double start_up_ns);
  bool receive(std::uint32_t index);
  bool open_message(std::uint32_t index, const Channel& channel);
  void release(std::uint32_t channel);

  static bool message_is_ready(Lane& lane);
  static bool message_is_skipped(const Lane& lane, const wire::Cursor& cursor);
  static std::uint64_t size_of(const Lane& lane, const wire::Instruction& instruction, std::uint64_t round);

  const CallPlan& plan_;
  Network& network_;
  std::uint32_t number_;
  std::vector<Lane> lanes_;
  std::vector<Channel> channels_;
  Queues<Message> messages_;
  std::vector<std::uint32_t> woken_;
  std::vector<std::pair<std::uint32_t, std::uint64_t>> parts_;  ///< The connections and bytes of a message.
  std::size_t running_lanes_ = 0;
  std::uint64_t messages_sent_ = 0;
};

}  // namespace shunt::sim
