#include "transport/slot_writer.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/copy.hpp"

namespace shunt::transport {
namespace {

/// Below this, waiting for streamed lines to reach memory costs more than it saves.
constexpr std::size_t kLeastStreamed = 4096;
constexpr std::uint32_t kShortestPeriod = 8;
constexpr std::uint32_t kLongestPeriod = 256;
/// Streaming also makes the reader go to memory, which the writer's clock does not see.
constexpr double kStreamingHandicap = 1.3;

void copy_by(bool streams, std::byte* target, const std::byte* source, std::size_t size) {
  if (!streams) return copy_bytes(target, source, size);
  stream_bytes(target, source, size);
  finish_streaming();
}

double cost_of_copy(bool streams, std::byte* target, const std::byte* source, std::size_t size) {
  const Instant start = Clock::now();
  copy_by(streams, target, source, size);
  return to_seconds(Clock::now() - start) / static_cast<double>(size) * (streams ? kStreamingHandicap : 1);
}

}  // namespace

void SlotWriter::copy(std::byte* target, const std::byte* source, std::size_t size) {
  if (size < kLeastStreamed) return copy_by(false, target, source, size);
  if (++copies_ + 1 < period_) return copy_by(streams_, target, source, size);
  if (copies_ < period_) {
    usual_cost_ = cost_of_copy(streams_, target, source, size);
  } else {
    conclude_trial(cost_of_copy(!streams_, target, source, size) < usual_cost_);
  }
}

// An interrupt can spoil one trial, so it takes two in a row to change. A collective may alternate between cold and
// warm sources, so periods are odd, and each way gets both.
void SlotWriter::conclude_trial(bool other_way_won) {
  const bool changes = other_way_won && doubted_;
  streams_ = streams_ != changes;
  doubted_ = other_way_won && !changes;
  period_ = (other_way_won ? kShortestPeriod : std::min(2 * period_, kLongestPeriod)) | 1U;
  copies_ = 0;
}

}  // namespace shunt::transport
