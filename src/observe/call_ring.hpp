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
  void add(std::uint64_t number, const wire::Signature& signature, std::uint64_t bytes, Instant start) {
    constexpr std::memory_order kRelease = std::memory_order_release;
    const auto words = std::bit_cast<Words>(signature);
    Slot& slot = *(latest_ = &slots_[number % kSize]);
    slot.tag.store(0, kRelease);
    slot.count.store(words[0], kRelease);
    slot.kind.store(words[1], kRelease);
    slot.bytes.store(bytes, kRelease);
    slot.start.store(start, kRelease);
    slot.end.store({}, kRelease);
    slot.tag.store(number + 1, kRelease);
    next_.store(number + 1, kRelease);
  }
  /// Ends the latest call.
  void finish(Instant end) { latest_->end.store(end, std::memory_order_release); }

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
  Slot* latest_ = nullptr;  ///< The writer's.
};

}  // namespace shunt::observe
