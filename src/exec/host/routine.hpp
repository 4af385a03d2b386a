#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "exec/call_state.hpp"

namespace shunt::exec {

/// A small call with every cut and address worked out beforehand, for buffers that come later. It sends what a LaneRun
/// would, so each rank may use either.
class Routine {
 public:
  /// False unless the call is plain and small: one lane and one round, with a slice for each message and no scaling.
  /// The routine then serves any call that differs only in its buffers, for as long as the program lasts.
  bool compile(const Job& job, const Call& call);

  /// Sends what waits for nothing.
  void start(CallState& state);
  /// True if anything happened.
  bool progress(CallState& state);
  [[nodiscard]] bool done() const { return sent_ == sends_.size() && received_ == receives_.size(); }
  void add_awaited(std::vector<transport::Line>& lines) const;

 private:
  enum Base : std::uint32_t { input, output, scratch, message, none };

  struct Address {
    Base base = none;
    std::uint32_t offset = 0;
  };

  /// `target = source`, combined with `operand` if there is one. It has at least one byte.
  struct Move {
    Address target;
    Address source;
    Address operand;
    std::uint32_t size = 0;
  };

  struct Message {
    link::Multiplexer* multiplexer = nullptr;  ///< Null for local work.
    std::uint32_t after = 0;                   ///< How many of the other list must be done first.
    std::uint32_t size = 0;
    std::uint32_t first_move = 0;
    std::uint32_t end_move = 0;
  };

  using Instructions = std::span<const wire::Instruction>;

  void compile_list(const BoundProgram& bound, Instructions list, Instructions other, std::vector<Message>& messages);
  [[nodiscard]] Address locate(wire::Place place, std::uint32_t piece, std::uint32_t in_message) const;
  [[nodiscard]] std::byte* at(Address address) const { return bases_[address.base] + address.offset; }
  bool send_all(CallState& state);
  bool receive(CallState& state, const Message& next);
  void carry_out(const Message& work);

  LaneLayout layout_;
  std::vector<Move> moves_;
  std::vector<Message> sends_;
  std::vector<Message> receives_;
  int queue_ = 0;
  kernels::Combine combine_ = nullptr;
  int element_shift_ = 0;

  std::array<std::byte*, none> bases_{};
  std::size_t sent_ = 0;
  std::size_t flushed_ = 0;
  std::size_t received_ = 0;
  bool has_waited_ = false;  ///< For the next receive.
};

}  // namespace shunt::exec
