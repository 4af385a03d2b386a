// The frames of a bundle: an Envelope, and for data what the strand's user wrote.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "transport/exchange.hpp"

namespace shunt::link {

struct Envelope {
  /// Data and pings are counted, and so acknowledged. A farewell says that the sender has closed for good.
  enum class Kind : std::uint32_t { data, ping, acknowledgement, farewell };

  Kind kind = Kind::data;
  std::uint32_t received = 0;  ///< How many counted frames its sender has taken from this route.
  std::uint32_t strand = 0;
  std::uint32_t sequence = 0;  ///< Within the strand.
};
static_assert(sizeof(Envelope) == transport::kEnvelopeSize);

/// What precedes the payload in memory.
inline constexpr std::size_t kHeadroom = wire::kFramePrefix + sizeof(Envelope);

/// Data that the link owns. So a resend never reads a caller's buffer, which may have been overwritten or freed.
struct Frame {
  std::unique_ptr<std::byte[]> bytes;  ///< Null in an empty Frame.
  std::size_t size = 0;                ///< Of the payload.
  std::uint32_t strand = 0;
  std::uint32_t sequence = 0;

  [[nodiscard]] std::byte* payload() const { return bytes.get() + kHeadroom; }
};

/// Left to the allocator, freed frames go back to the kernel and are faulted in again, which can halve a link's rate.
/// But a rank may have a thousand pools. So each keeps a few spare frames, and all share an allowance for more.
class FramePool {
 public:
  explicit FramePool(std::size_t capacity) : capacity_(capacity) {}
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  ~FramePool() { keep_spare(0); }

  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  Frame take() {
    if (spare_.empty()) return {std::make_unique_for_overwrite<std::byte[]>(kHeadroom + capacity_)};
    Frame frame{std::move(spare_.back())};
    spare_.pop_back();
    if (spare_.size() >= own_spare_) ++allowance;
    return frame;
  }

  void give_back(Frame frame) {
    if (frame.bytes && (spare_.size() < own_spare_ || draw_on_allowance())) spare_.push_back(std::move(frame.bytes));
  }

  /// How many it may keep outside the allowance.
  void keep_spare(std::size_t count) {
    while (spare_.size() > std::min(own_spare_, count)) take();
    own_spare_ = count;
  }

 private:
  static bool draw_on_allowance() {
    if (--allowance >= 0) return true;
    ++allowance;
    return false;
  }

  static inline std::atomic<int> allowance = 128;

  std::size_t capacity_;
  std::size_t own_spare_ = 1;
  std::vector<std::unique_ptr<std::byte[]>> spare_;
};

}  // namespace shunt::link
