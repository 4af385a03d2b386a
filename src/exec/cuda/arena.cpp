#include "gpu/arena.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/hash.hpp"
#include "wire/cuts.hpp"

namespace shunt::gpu {
namespace {

/// No two records share a cache line of the device.
constexpr std::size_t kGrain = 128;

}  // namespace

Arena::Arena(std::byte* memory, std::size_t size) : memory_(memory), free_{{0, size}} {
  fill_random(std::as_writable_bytes(std::span(&salt_, 1)));
}

RecordPointer Arena::add(std::span<const std::byte> content) {
  const std::size_t size = wire::divide_up(content.size(), kGrain) * kGrain;
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(free_, [&](const auto& range) { return range.second >= size; });
  if (found == free_.end()) fail(ErrorCode::system, "the device's programs have no room for {} more bytes", size);
  const auto [offset, room] = *found;
  free_.erase(found);
  if (room > size) free_.emplace(offset + size, room - size);
  // The mirror may hold stamps of an earlier communicator, so ids differ between arenas too.
  const std::uint64_t id = hash_combine(salt_, ++added_);
  lock.unlock();

  std::ranges::copy(content, memory_ + offset);
  const device::Reference reference{static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size), id};
  return {new Record{reference, memory_ + offset}, [this](const Record* record) {
            release(record->reference.offset, record->reference.size);
            delete record;
          }};
}

void Arena::release(std::size_t offset, std::size_t size) {
  const std::scoped_lock lock(mutex_);
  if (auto next = free_.extract(offset + size)) size += next.mapped();
  const auto after = free_.lower_bound(offset);
  if (after != free_.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
    std::prev(after)->second += size;
  } else {
    free_.emplace(offset, size);
  }
}

}  // namespace shunt::gpu
