#include "exec/lane_layout.hpp"

#include "wire/pace.hpp"

namespace shunt::exec {
namespace {

/// With its headers, this fits the largest packet that TCP hands to a device, at the usual MTUs. A larger slice is
/// followed by a runt, which costs the kernel nearly as much again, though less than a second round would.
/// The cost model and the simulator leave this out.
constexpr std::size_t kPacketPart = std::size_t{60} << 10;

}  // namespace

std::byte* Arena::take(std::size_t size) {
  if (size > size_) {
    bytes_.reset();
    size_ = 0;
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(size);
    size_ = size;
  }
  return bytes_.get();
}

void LaneLayout::assign(const Job& job, const Operation& operation, const std::byte* input,
                        const schedule::Program& program, const wire::Lane& lane, const Portion& portion) {
  input_ = input;
  output_ = static_cast<std::byte*>(operation.output);
  pieces_.clear();
  const auto pieces = std::span(program.pieces).subspan(lane.pieces.begin, lane.pieces.count);
  if (operation.collective == Collective::all_to_all_v) {
    place_uneven(job, operation, pieces, portion);
  } else {
    place_even(operation, pieces, lane, portion, job.slice);
  }
  place_scratch(std::span(program.scratch).subspan(lane.scratch.begin, lane.scratch.count), job.lag);
}

void LaneLayout::merge_rounds() {
  rounds_ = 1;
  for (Placed& piece : pieces_) piece.part = piece.size;
}

void LaneLayout::place_even(const Operation& operation, std::span<const wire::Piece> pieces, const wire::Lane& lane,
                            const Portion& portion, std::size_t slice) {
  const bool has_data = operation.collective != Collective::barrier;
  const std::size_t block_size = has_data ? operation.count * size_of(operation.type) : 0;
  const wire::Stretch whole = wire::cut({0, block_size}, portion.begin, portion.end);
  const std::size_t limit = wire::host_part_limit(lane, slice);
  rounds_ = wire::count_rounds(lane, whole.size, limit);
  if (rounds_ > 1 && limit > kPacketPart) rounds_ = wire::count_rounds(lane, whole.size, kPacketPart);
  for (const wire::Piece& piece : pieces) {
    const auto [offset, size] = wire::cut(whole, piece.begin, piece.end);
    pieces_.push_back({piece.input_block * block_size + offset, piece.output_block * block_size + offset, size,
                       wire::part_of(size, rounds_)});
  }
}

// Only the two ends of a block know its size, so all rounds are of one size, and ranks differ in how many they run.
void LaneLayout::place_uneven(const Job& job, const Operation& operation, std::span<const wire::Piece> pieces,
                              const Portion& portion) {
  const std::size_t element = size_of(operation.type);
  const std::size_t part = std::min(job.slice, kPacketPart);
  rounds_ = 1;
  for (const wire::Piece& piece : pieces) {
    const Extent& sent = operation.input_blocks[piece.input_block];
    const Extent& received = operation.output_blocks[piece.output_block];
    const std::size_t count = piece.output_block == job.rank ? sent.count : received.count;
    const auto [offset, size] =
        wire::cut(wire::cut({0, count * element}, portion.begin, portion.end), piece.begin, piece.end);
    pieces_.push_back({sent.offset * element + offset, received.offset * element + offset, size, part});
    rounds_ = std::max<std::uint64_t>(rounds_, wire::divide_up(size, part));
  }
}

void LaneLayout::place_scratch(std::span<const wire::Scratch> scratch, std::uint32_t lag) {
  copies_.clear();
  std::size_t size = 0;
  for (const wire::Scratch& value : scratch) {
    const std::uint64_t count = std::min(std::uint64_t{value.span} * lag + 1, rounds_);
    copies_.push_back({size, count});
    size += count * pieces_[value.piece].part;
  }
  scratch_ = arena_.take(size);
}

}  // namespace shunt::exec
