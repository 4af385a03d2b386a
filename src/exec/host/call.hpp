#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "exec/gateways.hpp"
#include "link/multiplexer.hpp"
#include "schedule/collective.hpp"
#include "schedule/lower.hpp"
#include "shunt/operation.hpp"
#include "wire/slice.hpp"

namespace shunt::exec {

/// A program, and the connection that serves each of its routes.
struct BoundProgram {
  [[nodiscard]] std::span<const wire::Instruction> list(const wire::Range& range) const {
    return std::span(program.instructions).subspan(range.begin, range.count);
  }

  schedule::Program program;
  std::vector<link::Multiplexer*> routes;
  std::vector<link::Multiplexer*> shared;  ///< Those that serve several lanes.
  std::vector<link::Multiplexer*> local;   ///< The others that use shared memory.
  bool swaps_blocks = false;               ///< As the function of that name has it.
};

/// Whether an all-to-all's program sends each block whole and straight to its peer. Those sends are eager, so in place
/// a round's receives can wait for them, and the input needs no copy.
bool swaps_blocks(const schedule::Program& program);

/// One collective, ready to run. Everything but the operation's buffers is the same on all ranks.
struct Call {
  const Operation* operation = nullptr;
  wire::Signature signature{};  ///< Of the caller's operation, where this one stands in for it.
  std::uint64_t bytes = 0;      ///< Of the larger buffer.
  std::uint64_t number = 0;
  std::uint64_t plan = 0;  ///< For SliceHeader::plan.
  const BoundProgram* program = nullptr;
  /// A lane with no share does not run. At least one has a share, and the sum fits.
  std::array<std::uint64_t, wire::kMaxLanes> shares{};
  /// For a collective in which some rank would not hear from every other: an all-reduce to run beside it on no data.
  const BoundProgram* context_program = nullptr;
  int context_program_lane = 0;
  bool adapts = false;  ///< Otherwise it carries no context.
  bool timed = false;
  /// For a dispatch or combine, which uses only the program's routes. Each rank has its own. The shares are by host and
  /// rail, or empty for even ones.
  const Gateways* gateways = nullptr;
  std::span<const std::uint16_t> rail_shares;
};

constexpr bool is_transfer(Collective collective) {
  return collective == Collective::send || collective == Collective::receive;
}

using schedule::is_rooted;
using schedule::reduces;

/// The buffers that a rank reads or writes. The others are null, whatever the caller passed.
struct Buffers {
  const void* input;
  const void* output;
};
Buffers buffers_used(const Operation& operation, std::uint32_t rank);

/// The arrays that a dispatch, a combine or a merge of attention uses beside those, by name. Some may be null.
std::vector<std::pair<const void*, const char*>> further_buffers(const Operation& operation, std::uint32_t rank);

/// Whether one buffer lies in the other. `bytes` is the size of the larger.
bool is_in_place(const Operation& operation, std::size_t bytes);

/// In an all-to-all in place, a block arrives where another may not have left yet. So this much of the input is copied.
std::size_t bytes_to_preserve(const Operation& operation, std::uint32_t ranks);

/// An average divides the sum. For floating-point data a power of two of the divisor is taken out of each contribution
/// first, which keeps the sum from overflowing, and rounds only what becomes subnormal.
struct Divisors {
  double input = 1;
  double output = 1;
};
Divisors divisors_of(const Operation& operation, std::uint32_t ranks);

/// Of attention. It has to fit the signature.
inline constexpr std::size_t kLongestRow = 1 << 15;

/// Leaves out the fields that the kind of operation does not use. A receive has the signature of its send.
wire::Signature signature_of(const Operation& operation);
/// Such as "all_reduce(1024 x float32, sum)".
std::string describe(const wire::Signature& signature);

/// Two ranks' calls, of which it does not tell the odd one.
class CallsDiffer : public Error {
 public:
  CallsDiffer(std::uint64_t number, std::uint32_t rank, const wire::Signature& own_call, std::uint32_t other,
              const wire::Signature& other_call);

  std::uint64_t call;
  wire::Signature own;
  std::uint32_t peer;
  wire::Signature theirs;
};

[[noreturn]] void fail_as_different(std::uint64_t call, std::uint32_t rank, const wire::Signature& own,
                                    std::uint32_t peer, const wire::Signature& theirs);

}  // namespace shunt::exec
