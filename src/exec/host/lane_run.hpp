#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "exec/call_state.hpp"
#include "wire/cursor.hpp"

namespace shunt::exec {

/// Interprets one lane of a program, a slice at a time, and never blocks.
///
/// A message starts only when all that it depends on is done, so its first slice carries all the context that it owes.
/// Round 0 sends that slice even if it has no payload. Later rounds skip empty messages.
class LaneRun {
 public:
  /// `queue` is the lane of the links to use.
  void start(CallState& state, const BoundProgram& bound, int lane, int queue, const Portion& portion);

  /// Before any progress: the bytes of this instruction have travelled in another way.
  void skip(const wire::Instruction& instruction);

  /// Moves at most one slice each way. True if anything happened.
  bool progress();
  [[nodiscard]] bool done() const { return cursors_.sends.done() && cursors_.receives.done(); }
  [[nodiscard]] int queue() const { return queue_; }
  [[nodiscard]] const LaneLayout& layout() const { return layout_; }
  /// The connections that the next receive and the next send need.
  void add_awaited(std::vector<transport::Line>& lines) const;

 private:
  /// Progress within the instruction and the message at a cursor.
  struct Position {
    std::size_t bytes_done = 0;
    bool in_message = false;
  };

  void rewind();
  void find_final_writes();

  bool send();
  [[nodiscard]] bool message_is_ready();
  [[nodiscard]] bool rest_of_message_is_empty(const wire::Cursor& cursor, const Position& position) const;
  std::size_t fill(link::Multiplexer& multiplexer, std::span<std::byte> payload);

  bool receive();
  [[nodiscard]] bool awaits_context() const { return !receiving_.in_message && cursors_.receives.round() == 0; }
  bool open_slice(link::Multiplexer& multiplexer, std::span<const std::byte>& payload);
  bool consume(std::span<const std::byte>& payload);
  void apply(const wire::Instruction& instruction, const std::byte* message, std::size_t size);

  [[nodiscard]] std::size_t size_in_round(const wire::Instruction& instruction, const wire::Cursor& cursor) const;
  [[nodiscard]] Operand operand(wire::Place place, const wire::Cursor& cursor, std::size_t offset) const;
  [[nodiscard]] wire::Signature signature_between(std::uint32_t peer, bool outgoing) const;
  static void step(wire::Cursor& cursor, Position& position);

  CallState* state_ = nullptr;
  const BoundProgram* bound_ = nullptr;
  const wire::Lane* lane_ = nullptr;
  int queue_ = 0;
  LaneLayout layout_;
  wire::LaneCursors cursors_;
  bool sends_first_ = false;  ///< A round's receives overwrite what it sends.
  bool streams_ = false;
  std::vector<bool> is_read_again_;  ///< By piece, from the output. Known only if the call streams.
  std::vector<const wire::Instruction*> skipped_;
  Position sending_;
  Position receiving_;
  std::size_t ready_instructions_ = 0;  ///< Of the next message to send.
  std::size_t slice_offset_ = 0;        ///< How much of the slice in hand is consumed; 0 if there is none.
};

}  // namespace shunt::exec
