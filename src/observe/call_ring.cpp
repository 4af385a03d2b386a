#include "observe/call_ring.hpp"

#include <algorithm>

namespace shunt::observe {

std::optional<CallEntry> CallRing::find(std::uint64_t number) const {
  const Slot& slot = slots_[number % kSize];
  if (slot.tag != number + 1) return std::nullopt;
  const CallEntry call{number, std::bit_cast<wire::Signature>(Words{slot.count, slot.kind}), slot.bytes, slot.start,
                       slot.end};
  return slot.tag == number + 1 ? std::optional(call) : std::nullopt;
}

std::vector<CallEntry> CallRing::latest(std::size_t most) const {
  const std::uint64_t end = next_;
  std::vector<CallEntry> calls;
  for (std::uint64_t number = end - std::min<std::uint64_t>({end, most, kSize}); number < end; ++number) {
    if (const std::optional<CallEntry> call = find(number)) calls.push_back(*call);
  }
  return calls;
}

}  // namespace shunt::observe
