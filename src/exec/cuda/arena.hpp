#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "gpu/driver.hpp"
#include "wire/device_plans.hpp"

namespace shunt::gpu {

namespace device = wire::device;

/// A place in the arena, which the last copy of its pointer frees.
struct Record {
  device::Reference reference;
  std::byte* bytes;
};
using RecordPointer = std::shared_ptr<const Record>;

/// Hands out the mapped memory that holds records. It outlives them, and any thread may use it.
class Arena {
 public:
  Arena(std::byte* memory, std::size_t size);

  /// Throws if there is no room.
  RecordPointer add(std::span<const std::byte> content);

 private:
  void release(std::size_t offset, std::size_t size);

  std::byte* memory_;
  std::mutex mutex_;
  std::map<std::size_t, std::size_t> free_;  ///< Sizes by offset.
  std::uint64_t salt_ = 0;
  std::uint64_t added_ = 0;
};

/// Lays out a record: its fixed part, and then its arrays.
template <typename Fixed>
class RecordBuilder {
 public:
  template <typename Item>
  device::Appended<Item> append(const std::vector<Item>& items) {
    const std::size_t offset = (bytes_.size() + alignof(Item) - 1) / alignof(Item) * alignof(Item);
    const auto content = std::as_bytes(std::span(items));
    bytes_.resize(offset);
    bytes_.insert(bytes_.end(), content.begin(), content.end());
    return {static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(items.size())};
  }

  RecordPointer finish(const Fixed& fixed, Arena& arena) {
    std::memcpy(bytes_.data(), &fixed, sizeof fixed);
    return arena.add(bytes_);
  }

 private:
  std::vector<std::byte> bytes_ = std::vector<std::byte>(sizeof(Fixed));
};

}  // namespace shunt::gpu
