#include "exec/routine.hpp"

#include <algorithm>
#include <bit>

#include "base/copy.hpp"
#include "exec/slices.hpp"

namespace shunt::exec {
namespace {

/// Below this neither the way of copying nor the buffers' addresses matter.
constexpr std::size_t kFewBytes = 2048;

void copy_few(std::byte* target, const std::byte* source, std::size_t size) {
  if (size == 4) {
    std::memcpy(target, source, 4);
  } else if (size >= 8 && size <= 16) {
    std::memcpy(target, source, 8);
    std::memcpy(target + size - 8, source + size - 8, 8);
  } else {
    std::memcpy(target, source, size);
  }
}

/// For each instruction, how many messages are done once it is.
std::vector<std::uint32_t> count_messages(std::span<const wire::Instruction> list) {
  std::vector<std::uint32_t> counts;
  counts.reserve(list.size());
  std::uint32_t count = 1;
  for (const wire::Instruction& instruction : list)
    counts.push_back(std::exchange(count, count + instruction.ends_message));
  return counts;
}

}  // namespace

bool Routine::compile(const Job& job, const Call& call) {
  const Operation& operation = *call.operation;
  const BoundProgram& bound = *call.program;
  const schedule::Program& program = bound.program;
  const auto shares = std::span(call.shares).first(program.lanes.size());
  const bool exchanges = operation.collective == Collective::all_to_all;
  if (call.bytes >= wire::kTimedBytes || call.context_program != nullptr || (exchanges && !bound.swaps_blocks) ||
      (reduces(operation.collective) && operation.reduction.op >= ReduceOp::avg) ||
      std::ranges::count(shares, 0) + 1 != std::ssize(shares)) {
    return false;
  }
  queue_ = wire::largest_share(shares.data(), static_cast<int>(shares.size()));
  const wire::Lane& lane = program.lanes[queue_];
  layout_.assign(job, operation, nullptr, program, lane, {});
  if (layout_.rounds() > 1) return false;

  const Instructions sends = bound.list(lane.sends);
  const Instructions receives = bound.list(lane.receives);
  moves_.clear();
  compile_list(bound, sends, receives, sends_);
  compile_list(bound, receives, sends, receives_);
  // The buffers may be the same.
  if (exchanges && !receives_.empty()) receives_.front().after = sends_.size();
  bases_[scratch] = layout_.scratch();
  if (reduces(operation.collective)) {
    combine_ = kernels::combine_kernel(operation.type, operation.reduction.op);
    element_shift_ = std::countr_zero(size_of(operation.type));
  }
  const auto fits = [&](const Message& one) { return one.multiplexer == nullptr || one.size <= job.slice; };
  return std::ranges::all_of(sends_, fits) && std::ranges::all_of(receives_, fits);
}

// An instruction waits only for an earlier step, or for an eager send, so its whole message may wait with it.
void Routine::compile_list(const BoundProgram& bound, Instructions list, Instructions other,
                           std::vector<Message>& messages) {
  const std::vector<std::uint32_t> done_with = count_messages(other);
  messages.clear();
  bool opens = true;
  for (const wire::Instruction& instruction : list) {
    if (std::exchange(opens, instruction.ends_message != 0)) {
      messages.push_back({.multiplexer = instruction.route != wire::kNone ? bound.routes[instruction.route] : nullptr,
                          .first_move = static_cast<std::uint32_t>(moves_.size())});
    }
    Message& last = messages.back();
    const auto size = static_cast<std::uint32_t>(layout_.size(instruction.piece, 0));
    const auto address = [&](wire::Place place) { return locate(place, instruction.piece, last.size); };
    if (size > 0)
      moves_.push_back({address(instruction.target), address(instruction.source), address(instruction.operand), size});
    if (instruction.after != wire::kNone) last.after = std::max(last.after, done_with[instruction.after]);
    last.size += size;
    last.end_move = moves_.size();
  }
}

Routine::Address Routine::locate(wire::Place place, std::uint32_t piece, std::uint32_t in_message) const {
  if (place == wire::kNone) return {};
  if (place == wire::kMessage) return {message, in_message};
  const Base base = place == wire::kInput ? input : place == wire::kOutput ? output : scratch;
  return {base, static_cast<std::uint32_t>(layout_.offset(place, piece, 0))};
}

void Routine::start(CallState& state) {
  bases_[input] = static_cast<std::byte*>(const_cast<void*>(state.operation->input));
  bases_[output] = static_cast<std::byte*>(state.operation->output);
  sent_ = flushed_ = received_ = 0;
  has_waited_ = false;
  send_all(state);
}

// Flushing shared memory waits for the stores, so it comes last, and the peers' messages arrive meanwhile.
bool Routine::progress(CallState& state) {
  bool moved = false;
  for (;; moved = true, ++received_) {
    if (sent_ < sends_.size()) moved |= send_all(state);
    if (received_ == receives_.size() || !receive(state, receives_[received_])) break;
  }
  for (; flushed_ < sent_; ++flushed_) state.flush(*sends_[flushed_].multiplexer);
  return moved;
}

bool Routine::send_all(CallState& state) {
  const std::size_t before = sent_;
  for (; sent_ < sends_.size() && sends_[sent_].after <= received_; ++sent_) {
    const Message& next = sends_[sent_];
    link::Multiplexer& multiplexer = *next.multiplexer;
    const std::span<std::byte> room = multiplexer.reserve(queue_);
    if (room.empty()) break;
    const bool packs = next.size <= kMostPacked && state.context.mask() == 0 && multiplexer.is_direct();
    bases_[message] =
        packs ? write_packed_header(room, state.header) : write_header(room, state.header, &state.context).data();
    carry_out(next);
    multiplexer.commit(queue_, bases_[message] - room.data() + next.size);
  }
  return sent_ != before;
}

inline bool Routine::receive(CallState& state, const Message& next) {
  if (next.after > sent_) return false;
  if (next.multiplexer == nullptr) {
    carry_out(next);
    return true;
  }
  link::Multiplexer& multiplexer = *next.multiplexer;
  if (!std::exchange(has_waited_, true)) multiplexer.wait_briefly(queue_);
  const std::span<const std::byte> slice = multiplexer.peek(queue_);
  if (slice.empty()) return false;
  const std::size_t offset = state.open(slice, state.header.signature, multiplexer.line().peer, true);
  if (slice.size() - offset != next.size)
    fail(ErrorCode::internal, "rank {} sent a message of another size", multiplexer.line().peer);
  bases_[message] = const_cast<std::byte*>(slice.data()) + offset;
  carry_out(next);
  multiplexer.release(queue_);
  has_waited_ = false;
  return true;
}

inline void Routine::carry_out(const Message& work) {
  for (const Move& move : std::span(moves_.data() + work.first_move, moves_.data() + work.end_move)) {
    std::byte* target = at(move.target);
    const std::byte* source = at(move.source);
    if (move.operand.base != none) {
      combine_(target, source, at(move.operand), move.size >> element_shift_);
    } else if (target == source) {
      continue;
    } else if (move.size < kFewBytes) {
      copy_few(target, source, move.size);
    } else if (move.target.base == message) {
      work.multiplexer->write(target, source, move.size);
    } else {
      copy_bytes(target, source, move.size);
    }
  }
}

void Routine::add_awaited(std::vector<transport::Line>& lines) const {
  if (received_ < receives_.size() && receives_[received_].multiplexer != nullptr)
    lines.push_back(receives_[received_].multiplexer->line());
  if (sent_ < sends_.size()) lines.push_back(sends_[sent_].multiplexer->line());
}

}  // namespace shunt::exec
