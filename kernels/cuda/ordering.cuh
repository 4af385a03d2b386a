// All memory ordering.
//
// A sender's threads write the data, meet at the block's barrier, and one of them releases a counter. One thread of the
// receiver acquires the counter, the block meets at its barrier, and all read the data. Credits travel back in the same
// way. Peers and the proxy need system scope; blocks of one grid need only the device's.
#pragma once

#include "device_kernels/machine.cuh"
#include "wire/device_queues.hpp"

namespace shunt::cuda {

SHUNT_DEVICE void block_barrier() {
#ifdef __NVCC__
  __syncthreads();
#else
  __nvvm_bar_sync(0);
#endif
}

SHUNT_DEVICE std::uint32_t acquire(const std::uint32_t* word) {
  std::uint32_t value;
  asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  return value;
}

SHUNT_DEVICE std::uint64_t acquire(const std::uint64_t* word) {
  std::uint64_t value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  return value;
}

SHUNT_DEVICE void release(std::uint32_t* word, std::uint32_t value) {
  asm volatile("st.release.sys.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}

SHUNT_DEVICE void release(std::uint64_t* word, std::uint64_t value) {
  asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
}

/// These order nothing, but always reach memory.
SHUNT_DEVICE std::uint32_t peek(const std::uint32_t* word) {
  std::uint32_t value;
  asm volatile("ld.relaxed.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  return value;
}

SHUNT_DEVICE std::uint64_t peek(const std::uint64_t* word) {
  std::uint64_t value;
  asm volatile("ld.relaxed.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  return value;
}

SHUNT_DEVICE wire::device::FlaggedPair peek(const wire::device::FlaggedPair* pair) {
  wire::device::FlaggedPair value;
  asm volatile("ld.relaxed.sys.v2.b64 {%0, %1}, [%2];" : "=l"(value.low), "=l"(value.high) : "l"(pair) : "memory");
  return value;
}

SHUNT_DEVICE void poke(std::uint32_t* word, std::uint32_t value) {
  asm volatile("st.relaxed.sys.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}

SHUNT_DEVICE void poke(std::uint64_t* word, std::uint64_t value) {
  asm volatile("st.relaxed.sys.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
}

SHUNT_DEVICE void poke(wire::device::FlaggedPair* pair, std::uint64_t low, std::uint64_t high) {
  asm volatile("st.relaxed.sys.v2.b64 [%0], {%1, %2};" ::"l"(pair), "l"(low), "l"(high) : "memory");
}

/// Keeps a later load from passing an earlier store.
SHUNT_DEVICE void full_fence() { asm volatile("fence.sc.sys;" ::: "memory"); }

/// Adds 1 to a counter that the grid's blocks share, and returns its old value. Acquires and releases.
SHUNT_DEVICE std::uint32_t count_in_grid(std::uint32_t* counter) {
  std::uint32_t old;
  asm volatile("atom.acq_rel.gpu.add.u32 %0, [%1], 1;" : "=r"(old) : "l"(counter) : "memory");
  return old;
}

}  // namespace shunt::cuda
