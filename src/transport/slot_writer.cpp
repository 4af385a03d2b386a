#include "transport/slot_writer.hpp"

#include <algorithm>
#include <tuple>

#include "base/clock.hpp"
#include "base/copy.hpp"
#include "wire/slice.hpp"

namespace shunt::transport {
namespace {

/// Below this, waiting for streamed lines to reach memory costs more than it saves.
constexpr std::size_t kLeastStreamed = 4096;
constexpr std::uint32_t kShortestPeriod = 8;
constexpr std::uint32_t kLongestPeriod = 256;

void copy_by(bool streams, std::byte* target, const std::byte* source, std::size_t size) {
  if (!streams) return copy_bytes(target, source, size);
  stream_bytes(target, source, size);
  finish_streaming();
}

void fetch_lines(const std::byte* bytes, std::size_t size) {
  for (std::size_t offset = 0; offset < size; offset += wire::kCacheLine)
    std::ignore = std::byte{*static_cast<const volatile std::byte*>(bytes + offset)};
}

/// Copies, and gives the seconds for a byte to writer and reader together. Streamed lines are as far from this core as
/// from the reader's. Other lines go to the reader in about half the time that they took to come back.
double cost_of_copy(bool streams, std::byte* target, const std::byte* source, std::size_t size) {
  fetch_lines(source, size);
  const Instant start = Clock::now();
  copy_by(streams, target, source, size);
  wait_for_stores();
  if (streams) fetch_lines(target, size);
  return to_seconds(Clock::now() - start) / static_cast<double>(size) * (streams ? 1 : 1.5);
}

}  // namespace

void SlotWriter::copy(std::byte* target, const std::byte* source, std::size_t size) {
  if (size < kLeastStreamed) return copy_by(false, target, source, size);
  if (frames_left_ > 0) return copy_by(streams_, target, source, size);
  if (usual_cost_ == 0) {
    usual_cost_ = cost_of_copy(streams_, target, source, size);
  } else {
    conclude_trial(cost_of_copy(!streams_, target, source, size) < usual_cost_);
  }
}

// An interrupt can spoil one trial, so it takes two in a row to change.
void SlotWriter::conclude_trial(bool other_way_won) {
  const bool changes = other_way_won && doubted_;
  streams_ = streams_ != changes;
  doubted_ = other_way_won && !changes;
  period_ = other_way_won ? kShortestPeriod : std::min(2 * period_, kLongestPeriod);
  frames_left_ = period_;
  usual_cost_ = 0;
}

}  // namespace shunt::transport
