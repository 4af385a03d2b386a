#include "sim/call_run.hpp"

#include <algorithm>

#include "schedule/cost.hpp"

namespace shunt::sim {
namespace {

/// An executor streams a long message through its window. Here messages are whole, so this many always fit.
constexpr std::uint32_t kLeastWindow = 4;

void skip_message(wire::Cursor& cursor) {
  for (bool ended = false; !ended; cursor.advance()) ended = cursor.instruction().ends_message != 0;
}

}  // namespace

CallRun::CallRun(const CallPlan& plan, Network& network, std::uint32_t number)
    : plan_(plan), network_(network), number_(number), channels_(plan.channels().size()) {
  for (const CallPlan::Rank& rank : plan.ranks()) {
    const schedule::Program& program = rank.orbit->program;
    for (std::size_t index = 0; index < program.lanes.size(); ++index) {
      Lane& lane = lanes_.emplace_back(Lane{&rank, &program.lanes[index], plan.rounds()[index]});
      if (lane.rounds == 0) continue;
      lane.cursors = {*lane.ranges, program.instructions.data(), program.scratch.data(), lane.rounds, plan.pace().lag};
      lane.is_running = true;
      ++running_lanes_;
    }
  }
}

std::uint32_t CallRun::lane_at(std::uint32_t position, std::uint32_t lane) const {
  return position * plan_.rounds().size() + lane;
}

void CallRun::start() {
  for (std::uint32_t index = lanes_.size(); index-- > 0;) woken_.push_back(index);
  run_woken_lanes();
}

void CallRun::on_notice(const Notice& notice) {
  if (notice.kind == Notice::Kind::alarm) {
    woken_.push_back(notice.index);
  } else if (Message& message = messages_[notice.index]; --message.missing_parts == 0) {
    const CallPlan::Channel& ends = plan_.channels()[message.channel];
    woken_.push_back(lane_at(ends.to, ends.lane));
  }
  run_woken_lanes();
}

void CallRun::run_woken_lanes() {
  while (!woken_.empty()) {
    const std::uint32_t index = woken_.back();
    woken_.pop_back();
    Lane& lane = lanes_[index];
    if (!lane.is_running) continue;
    while (receive(index) || send(index)) continue;
    lane.is_running = !lane.cursors.sends.done() || !lane.cursors.receives.done();
    if (!lane.is_running) --running_lanes_;
  }
}

std::uint64_t CallRun::size_of(const Lane& lane, const wire::Instruction& instruction, std::uint64_t round) {
  const std::uint64_t bytes = lane.rank->piece_bytes[lane.ranges->pieces.begin + instruction.piece];
  return wire::round_size(bytes, wire::part_of(bytes, lane.rounds), round);
}

/// The first round carries the context, and so travels even if it is empty.
bool CallRun::message_is_skipped(const Lane& lane, const wire::Cursor& cursor) {
  if (cursor.round() == 0) return false;
  for (const wire::Instruction* next = &cursor.instruction();; ++next) {
    if (size_of(lane, *next, cursor.round()) > 0) return false;
    if (next->ends_message != 0) return true;
  }
}

bool CallRun::message_is_ready(Lane& lane) {
  if (!lane.cursors.may_send()) return false;
  const wire::Cursor& sends = lane.cursors.sends;
  for (;; ++lane.ready_instructions) {
    const wire::Instruction& next = (&sends.instruction())[lane.ready_instructions];
    if (next.after != wire::kNone && !lane.cursors.receives.passed(next.after, sends.round())) return false;
    if (next.ends_message != 0) return true;
  }
}

bool CallRun::send(std::uint32_t index) {
  Lane& lane = lanes_[index];
  if (lane.sends_at != kNever && network_.now() < lane.sends_at) return false;
  if (!message_is_ready(lane)) return false;
  wire::Cursor& sends = lane.cursors.sends;
  if (message_is_skipped(lane, sends)) {
    ++messages_sent_;
  } else {
    const std::uint32_t channel = lane.rank->outgoing[sends.instruction().route];
    if (channels_[channel].slices >= wire::kWindow && channels_[channel].count >= kLeastWindow) return false;
    const double start_up_ns = gather_parts(lane);
    if (start_up_ns > 0 && lane.sends_at == kNever) {
      lane.sends_at = network_.now() + start_up_ns;
      network_.remind(lane.sends_at, {number_, index, Notice::Kind::alarm});
      return false;
    }
    post(channel, start_up_ns);
  }
  lane.sends_at = kNever;
  lane.ready_instructions = 0;
  skip_message(sends);
  return true;
}

/// Fills `parts_` for the lane's next message, and returns its start-up time.
double CallRun::gather_parts(const Lane& lane) {
  const wire::Cursor& sends = lane.cursors.sends;
  const std::size_t pieces = lane.ready_instructions + 1;
  double latency_ns = 0;
  parts_.clear();
  for (std::size_t piece = 0; piece < pieces; ++piece) {
    const std::uint32_t leg = lane.rank->orbit->leg_of[lane.ranges->sends.begin + sends.index() + piece];
    const std::uint32_t connection = lane.rank->connections[leg];
    auto part = std::ranges::find(parts_, connection, [](const auto& entry) { return entry.first; });
    if (part == parts_.end()) part = parts_.insert(part, {connection, 0});
    part->second += size_of(lane, (&sends.instruction())[piece], sends.round());
    latency_ns = std::max(latency_ns, network_.latency_ns(connection));
  }
  return sends.round() == 0 ? schedule::start_up_ns(latency_ns, pieces) : 0;
}

void CallRun::post(std::uint32_t channel, double start_up_ns) {
  // Windows and weights count the executor's own rounds, so that coarser ones change no proportion.
  const auto uncoarsened = [&report = plan_.report()](std::uint64_t bytes) {
    return static_cast<std::uint64_t>(static_cast<double>(bytes) * static_cast<double>(report.rounds) /
                                      static_cast<double>(report.executor_rounds));
  };
  std::uint64_t total = 0;
  for (const auto& [connection, bytes] : parts_) total += bytes;
  const std::uint64_t slices = uncoarsened(total) / (plan_.pace().slice + wire::kSliceSlack) + 1;
  Channel& state = channels_[channel];
  const std::uint32_t message =
      messages_.push(state.messages, {channel, static_cast<std::uint32_t>(parts_.size()), slices, start_up_ns});
  ++state.count;
  state.slices += slices;
  ++messages_sent_;
  for (const auto& [connection, bytes] : parts_) {
    network_.send(connection, bytes, uncoarsened(bytes) + sizeof(wire::SliceHeader), {number_, message});
  }
}

bool CallRun::receive(std::uint32_t index) {
  Lane& lane = lanes_[index];
  if (!lane.cursors.may_receive()) return false;
  wire::Cursor& receives = lane.cursors.receives;
  const wire::Instruction& instruction = receives.instruction();
  if (!lane.in_message) {
    if (instruction.route == wire::kNone || message_is_skipped(lane, receives)) {
      skip_message(receives);
      return true;
    }
    if (!open_message(index, channels_[lane.rank->incoming[instruction.route]])) return false;
  }
  lane.in_message = instruction.ends_message == 0;
  if (!lane.in_message) release(lane.rank->incoming[instruction.route]);
  receives.advance();
  return true;
}

/// Messages that arrive together start one after the other. A lone one has paid for its start at the sender.
bool CallRun::open_message(std::uint32_t index, const Channel& channel) {
  if (channel.messages.empty()) return false;
  const Message& message = messages_[channel.messages.head];
  if (message.missing_parts > 0) return false;
  if (message.start_up_ns == 0) return true;
  Lane& lane = lanes_[index];
  const double earliest = lane.received_at + message.start_up_ns;
  if (network_.now() >= earliest) {
    lane.received_at = network_.now();
    return true;
  }
  if (std::exchange(lane.alarm, earliest) != earliest) network_.remind(earliest, {number_, index, Notice::Kind::alarm});
  return false;
}

void CallRun::release(std::uint32_t channel) {
  Channel& state = channels_[channel];
  const CallPlan::Channel& ends = plan_.channels()[channel];
  if (state.slices >= wire::kWindow) woken_.push_back(lane_at(ends.from, ends.lane));
  state.slices -= messages_.pop(state.messages).slices;
  --state.count;
}

}  // namespace shunt::sim
