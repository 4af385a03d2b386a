#include "exec/lane_run.hpp"

#include <algorithm>

#include "exec/slices.hpp"

namespace shunt::exec {

void LaneRun::start(CallState& state, const BoundProgram& bound, int lane, int queue, const Portion& portion) {
  static const Operation no_data = barrier();
  const schedule::Program& program = bound.program;
  state_ = &state;
  bound_ = &bound;
  lane_ = &program.lanes[lane];
  queue_ = queue;
  const Operation& operation = queue == wire::kContextLane ? no_data : *state.operation;
  layout_.assign(state.job, operation, state.input, program, *lane_, portion);
  rewind();
  sends_first_ = operation.collective == Collective::all_to_all && state.input == operation.output;
  streams_ = state.streams_output && queue != wire::kContextLane;
  if (streams_) find_final_writes();
  skipped_.clear();
  sending_ = receiving_ = {};
  ready_instructions_ = slice_offset_ = 0;
}

void LaneRun::rewind() {
  const schedule::Program& program = bound_->program;
  cursors_ = {*lane_, program.instructions.data(), program.scratch.data(), layout_.rounds(), state_->job.lag};
}

// Once only local work is left, the rounds need not match any peer's.
void LaneRun::skip(const wire::Instruction& instruction) {
  skipped_.push_back(&instruction);
  const auto is_routed = [](const wire::Instruction& receive) { return receive.route != wire::kNone; };
  const std::size_t routed = lane_->sends.count + std::ranges::count_if(bound_->list(lane_->receives), is_routed);
  if (skipped_.size() < routed || lane_->scratch.count > 0) return;
  layout_.merge_rounds();
  rewind();
}

void LaneRun::find_final_writes() {
  is_read_again_.assign(lane_->pieces.count, false);
  for (const wire::Range& list : {lane_->sends, lane_->receives}) {
    for (const wire::Instruction& instruction : bound_->list(list)) {
      if (instruction.source == wire::kOutput || instruction.operand == wire::kOutput)
        is_read_again_[instruction.piece] = true;
    }
  }
}

bool LaneRun::progress() {
  const bool sent = send();
  return receive() || sent;
}

void LaneRun::add_awaited(std::vector<transport::Line>& lines) const {
  for (const wire::Cursor* cursor : {&cursors_.receives, &cursors_.sends}) {
    if (cursor->done() || cursor->instruction().route == wire::kNone) continue;
    lines.push_back(bound_->routes[cursor->instruction().route]->line());
  }
}

void LaneRun::step(wire::Cursor& cursor, Position& position) {
  position = {.in_message = cursor.instruction().ends_message == 0};
  cursor.advance();
}

std::size_t LaneRun::size_in_round(const wire::Instruction& instruction, const wire::Cursor& cursor) const {
  return std::ranges::count(skipped_, &instruction) > 0 ? 0 : layout_.size(instruction.piece, cursor.round());
}

Operand LaneRun::operand(wire::Place place, const wire::Cursor& cursor, std::size_t offset) const {
  return {layout_.source(place, cursor.instruction().piece, cursor.round()) + offset, place == wire::kInput};
}

bool LaneRun::rest_of_message_is_empty(const wire::Cursor& cursor, const Position& position) const {
  std::size_t done = position.bytes_done;
  for (const wire::Instruction* next = &cursor.instruction();; ++next, done = 0) {
    if (size_in_round(*next, cursor) > done) return false;
    if (next->ends_message != 0) return true;
  }
}

wire::Signature LaneRun::signature_between(std::uint32_t peer, bool outgoing) const {
  wire::Signature signature = state_->header.signature;
  const Operation& operation = *state_->operation;
  if (operation.collective == Collective::all_to_all_v) {
    const std::size_t sent = operation.input_blocks[peer].count;
    const std::size_t received = operation.output_blocks[peer].count;
    signature.count = outgoing ? sent : received;
    signature.root = static_cast<std::uint32_t>(outgoing ? received : sent);
  }
  return signature;
}

bool LaneRun::message_is_ready() {
  if (!cursors_.may_send()) return false;
  const wire::Cursor& sends = cursors_.sends;
  for (;; ++ready_instructions_) {
    const wire::Instruction& next = (&sends.instruction())[ready_instructions_];
    if (next.after != wire::kNone && !cursors_.receives.passed(next.after, sends.round())) return false;
    if (next.ends_message != 0) return true;
  }
}

bool LaneRun::send() {
  wire::Cursor& sends = cursors_.sends;
  const bool opens_message = !sending_.in_message;
  if (opens_message && !message_is_ready()) return false;
  link::Multiplexer& multiplexer = *bound_->routes[sends.instruction().route];
  const bool carries_context = opens_message && sends.round() == 0;
  if (!carries_context && rest_of_message_is_empty(sends, sending_)) {
    fill(multiplexer, {});
    return true;
  }
  const std::span<std::byte> room = multiplexer.reserve(queue_);
  if (room.empty()) return false;

  wire::SliceHeader header = state_->header;
  header.signature = signature_between(multiplexer.line().peer, true);
  const std::span<std::byte> payload = write_header(room, header, carries_context ? &state_->context : nullptr);
  multiplexer.commit(queue_, payload.data() - room.data() + fill(multiplexer, payload));
  state_->flush(multiplexer);
  return true;
}

/// Copies the message's next bytes until it ends or the payload is full, and returns their number.
std::size_t LaneRun::fill(link::Multiplexer& multiplexer, std::span<std::byte> payload) {
  wire::Cursor& sends = cursors_.sends;
  std::size_t filled = 0;
  ready_instructions_ = 0;
  sending_.in_message = true;
  while (sending_.in_message) {
    const wire::Instruction& instruction = sends.instruction();
    const std::size_t left = size_in_round(instruction, sends) - sending_.bytes_done;
    const std::size_t size = std::min(left, payload.size() - filled);
    if (size > 0) {
      const Operand source = operand(instruction.source, sends, sending_.bytes_done);
      multiplexer.write(&payload[filled], state_->arithmetic.scaled(source, size), size);
    }
    filled += size;
    sending_.bytes_done += size;
    if (size < left) break;
    step(sends, sending_);
  }
  return filled;
}

bool LaneRun::receive() {
  wire::Cursor& receives = cursors_.receives;
  if (!cursors_.may_receive() || (sends_first_ && cursors_.sends.iteration() <= receives.iteration())) return false;
  const wire::Instruction& instruction = receives.instruction();
  if (instruction.route == wire::kNone) {
    apply(instruction, nullptr, layout_.size(instruction.piece, receives.round()));
    step(receives, receiving_);
    return true;
  }
  std::span<const std::byte> payload;
  if (slice_offset_ == 0 && !awaits_context() && rest_of_message_is_empty(receives, receiving_))
    return consume(payload);

  link::Multiplexer& multiplexer = *bound_->routes[instruction.route];
  if (!open_slice(multiplexer, payload)) return false;
  const std::size_t offered = payload.size();
  consume(payload);
  slice_offset_ += offered - payload.size();
  if (payload.empty()) {
    multiplexer.release(queue_);
    slice_offset_ = 0;
  } else if (!receiving_.in_message) {
    fail(ErrorCode::internal, "rank {} sent more than its message holds", multiplexer.line().peer);
  }
  return true;
}

/// Gives what is left of the slice in hand, or else checks the next one before any of it is used.
bool LaneRun::open_slice(link::Multiplexer& multiplexer, std::span<const std::byte>& payload) {
  const std::span<const std::byte> slice = multiplexer.peek(queue_);
  if (slice.empty()) return false;
  if (slice_offset_ == 0) {
    const std::uint32_t peer = multiplexer.line().peer;
    slice_offset_ = state_->open(slice, signature_between(peer, false), peer, awaits_context());
  }
  payload = slice.subspan(slice_offset_);
  return true;
}

/// Takes bytes from the front of `payload` until it or the message ends, or an instruction has to wait.
bool LaneRun::consume(std::span<const std::byte>& payload) {
  wire::Cursor& receives = cursors_.receives;
  receiving_.in_message = true;
  while (receiving_.in_message && cursors_.may_receive()) {
    const wire::Instruction& instruction = receives.instruction();
    const std::size_t left = size_in_round(instruction, receives) - receiving_.bytes_done;
    const std::size_t size = std::min(left, payload.size());
    apply(instruction, payload.data(), size);
    payload = payload.subspan(size);
    receiving_.bytes_done += size;
    if (size < left) break;
    step(receives, receiving_);
  }
  return true;
}

void LaneRun::apply(const wire::Instruction& instruction, const std::byte* message, std::size_t size) {
  if (size == 0) return;
  const wire::Cursor& receives = cursors_.receives;
  const std::size_t offset = receiving_.bytes_done;
  std::byte* target = layout_.target(instruction.target, instruction.piece, receives.round()) + offset;
  const Operand source = message != nullptr ? Operand{message, false} : operand(instruction.source, receives, offset);
  const bool streams = streams_ && instruction.target == wire::kOutput && !is_read_again_[instruction.piece];
  if (instruction.operand == wire::kNone) {
    state_->arithmetic.copy({target, streams}, source, size);
  } else {
    state_->arithmetic.combine({target, streams}, source, operand(instruction.operand, receives, offset), size,
                               layout_.offset(wire::kInput, instruction.piece, receives.round()) + offset);
  }
}

}  // namespace shunt::exec
