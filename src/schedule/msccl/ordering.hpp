#pragma once

#include <cstdint>
#include <vector>

#include "schedule/msccl/algorithm.hpp"

namespace shunt::schedule::msccl {

/// A step, with the up to three events that must finish before it.
struct Event {
  const Step* step;
  std::uint32_t gpu;
  std::uint32_t first;  ///< The first event of its thread block.
  std::uint32_t previous = kNone;
  std::uint32_t awaited = kNone;
  std::uint32_t sender = kNone;
};

/// What happens before what, given queues without a bound.
class Ordering {
 public:
  /// Refuses unmatched messages, bad waits and deadlocks. Keeps references to both arguments.
  Ordering(const Algorithm& algorithm, const document::Xml& xml);

  [[nodiscard]] const Event& operator[](std::uint32_t event) const { return events_[event]; }
  /// All events, in one order in which they can run.
  [[nodiscard]] const std::vector<std::uint32_t>& sequence() const { return sequence_; }
  [[nodiscard]] std::size_t line_of(std::uint32_t event) const { return xml_.line_of(events_[event].step->element); }

  /// Whether `earlier`, which is on the same GPU and not after `later` in the sequence, precedes it in every run.
  bool precedes(std::uint32_t earlier, std::uint32_t later);

 private:
  void add_gpu(std::uint32_t id, const Gpu& gpu);
  void match_messages(const Algorithm& algorithm);
  void match(const std::vector<std::uint32_t>& sends, const std::vector<std::uint32_t>& receives);
  void sort();
  [[noreturn]] void refuse_deadlock() const;
  bool search(std::uint32_t earlier, std::uint32_t later, bool through_messages);

  const document::Xml& xml_;
  std::vector<Event> events_;
  std::vector<std::uint32_t> sequence_;
  std::vector<std::uint32_t> places_;  ///< Of each event in the sequence.
  std::vector<std::uint32_t> seen_;    ///< The last search that reached each event.
  std::uint32_t searches_ = 0;
  std::size_t visits_ = 0;
};

}  // namespace shunt::schedule::msccl
