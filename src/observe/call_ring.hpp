#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <optional>
#include <vector>

#include "base/clock.hpp"
#include "wire/slice.hpp"

namespace shunt::observe {

struct CallEntry {
  std::uint64_t number = 0;
  wire::Signature signature{};
  std::uint64_t bytes = 0;
  Instant start;
  Instant end;  ///< The clock's epoch while it runs.
};

/// One executor's latest collectives. One thread at a time writes, with no lock, and any thread may read.
class CallRing {
 public:
  static constexpr std::size_t kSize = 1024;

  /// Numbers must rise.
  void add(const CallEntry& call) {
    constexpr std::memory_order kRelease = std::memory_order_release;
    const auto signature = std::bit_cast<Words>(call.signature);
    Slot& slot = slots_[call.number % kSize];
    slot.tag.store(0, kRelease);
    slot.count.store(signature[0], kRelease);
    slot.kind.store(signature[1], kRelease);
    slot.bytes.store(call.bytes, kRelease);
    slot.start.store(call.start, kRelease);
    slot.end.store(call.end, kRelease);
    slot.tag.store(call.number + 1, kRelease);
    next_.store(call.number + 1, kRelease);
    latest_ = call;
  }
  /// Ends the latest call.
  void finish(Instant now) {
    slots_[latest_.number % kSize].end.store(now, std::memory_order_release);
    latest_.end = now;
  }
  /// For the writer.
  [[nodiscard]] const CallEntry& newest() const { return latest_; }

  [[nodiscard]] std::optional<CallEntry> find(std::uint64_t number) const;
  /// Oldest first.
  [[nodiscard]] std::vector<CallEntry> latest(std::size_t most) const;

 private:
  using Words = std::array<std::uint64_t, 2>;
  using Word = std::atomic<std::uint64_t>;

  struct Slot {
    Word tag;  ///< The call's number plus one; 0 while the rest changes.
    Word count;
    Word kind;
    Word bytes;
    std::atomic<Instant> start;
    std::atomic<Instant> end;
  };

  std::vector<Slot> slots_{kSize};
  Word next_ = 0;
  CallEntry latest_;  ///< The writer's copy.
};

}  // namespace shunt::observe
