#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "exec/call.hpp"
#include "exec/stand_in.hpp"
#include "wire/cuts.hpp"

namespace shunt::exec {

/// What is the same for all calls of a communicator. All but `rank` is also the same on all ranks.
struct Job {
  std::uint32_t rank = 0;
  std::uint32_t ranks = 1;
  std::size_t slice = wire::kLocalSlice;
  std::uint32_t lag = 1;
  Encodings encodings;
  bool has_one_host = false;
};

/// Memory that keeps its largest size, and not its content.
class Arena {
 public:
  std::byte* take(std::size_t size);

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t size_ = 0;
};

using wire::Portion;

/// Where the pieces of one lane lie in one call's buffers, and how they are cut into rounds.
class LaneLayout {
 public:
  /// `input` stands in for the operation's.
  void assign(const Job& job, const Operation& operation, const std::byte* input, const schedule::Program& program,
              const wire::Lane& lane, const Portion& portion);

  /// Makes all rounds one, in a lane with no scratch.
  void merge_rounds();

  [[nodiscard]] std::uint64_t rounds() const { return rounds_; }

  [[nodiscard]] std::size_t whole_size(std::uint32_t piece) const { return pieces_[piece].size; }
  /// How many bytes of a piece belong to a round.
  [[nodiscard]] std::size_t size(std::uint32_t piece, std::uint64_t round) const {
    return wire::round_size(pieces_[piece].size, pieces_[piece].part, round);
  }

  /// Where a round begins in the input, the output or the scratch memory.
  [[nodiscard]] std::size_t offset(wire::Place place, std::uint32_t piece, std::uint64_t round) const {
    const Placed& placed = pieces_[piece];
    if (place == wire::kInput) return placed.input + round * placed.part;
    if (place == wire::kOutput) return placed.output + round * placed.part;
    return copies_[place].offset + round % copies_[place].count * placed.part;
  }
  [[nodiscard]] std::byte* scratch() const { return scratch_; }

  /// Only for a round that has bytes.
  [[nodiscard]] std::byte* target(wire::Place place, std::uint32_t piece, std::uint64_t round) const {
    return (place == wire::kOutput ? output_ : scratch_) + offset(place, piece, round);
  }
  [[nodiscard]] const std::byte* source(wire::Place place, std::uint32_t piece, std::uint64_t round) const {
    return place == wire::kInput ? input_ + offset(place, piece, round) : target(place, piece, round);
  }

 private:
  struct Placed {
    std::size_t input;  ///< Offsets in the two buffers.
    std::size_t output;
    std::size_t size;
    std::size_t part;  ///< The size of a full round.
  };
  struct Copies {
    std::size_t offset;
    std::uint64_t count;
  };

  void place_even(const Operation& operation, std::span<const wire::Piece> pieces, const wire::Lane& lane,
                  const Portion& portion, std::size_t slice);
  void place_uneven(const Job& job, const Operation& operation, std::span<const wire::Piece> pieces,
                    const Portion& portion);
  void place_scratch(std::span<const wire::Scratch> scratch, std::uint32_t lag);

  const std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
  std::byte* scratch_ = nullptr;
  std::uint64_t rounds_ = 1;
  std::vector<Placed> pieces_;
  std::vector<Copies> copies_;
  Arena arena_;
};

}  // namespace shunt::exec
