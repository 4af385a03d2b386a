// Allocations, and which device may reach them. Every function here may be called from any thread.
#pragma once

#include <memory>
#include <vector>

#include "basics.hpp"

namespace emulator {

/// Weak-memory mode keeps a word beside every so many bytes of device memory, which says when they were published.
inline constexpr std::size_t kStampedBytes = 16;

/// Addresses that a kernel may use, and the bytes behind them.
struct Region {
  Word start = 0;
  std::size_t size = 0;
  std::byte* bytes = nullptr;
  Word* stamps = nullptr;
  std::size_t thread_stride = 0;  ///< Not zero if each thread has its own bytes.
  bool is_global = false;
  bool is_writable = true;

  [[nodiscard]] bool holds(Word address, std::size_t length) const {
    return address - start < size && length <= size - (address - start);
  }
};

enum class Origin : std::uint8_t { device, pool, host, import };

/// The address of device memory is an inaccessible reservation, so that the host faults on it. Work in flight shares
/// the allocation, which keeps the bytes mapped after a free.
struct Allocation : Region {
  /// Takes over `shared_file`, which holds the bytes unless it is negative.
  Allocation(Origin made_by, int owner, std::size_t length, int shared_file);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  [[nodiscard]] void* pointer() const { return reinterpret_cast<void*>(start); }
  [[nodiscard]] std::byte* bytes_at(const void* place) const { return bytes + (reinterpret_cast<Word>(place) - start); }
  /// Marks only the start, since tests allocate much more than they touch.
  void poison() const;
  void fill(const void* place, int value, std::size_t length) const;

  Origin origin;
  int device;
  int importer = -1;
  int file;

 private:
  void unmap() const;

  std::size_t mapped_size_ = 0;
};

using AllocationPointer = std::shared_ptr<Allocation>;

AllocationPointer allocate(Origin origin, int device, std::size_t size);
void deallocate(const Allocation& allocation);
/// Returns null if no allocation holds the address.
AllocationPointer find_allocation(Word address);
std::vector<AllocationPointer> allocations_of(int device);

cudaIpcMemHandle_t export_allocation(const Allocation& allocation);
AllocationPointer import_allocation(const cudaIpcMemHandle_t& handle, int device);

/// Returns false if it was enabled already.
bool enable_peer_access(int device, int peer);
bool can_reach(int device, const Allocation& allocation);

}  // namespace emulator
