// The instructions that C++ has no word for. The kernels use no CUDA header, so clang builds them without a toolkit.
#pragma once

#include <cstddef>
#include <cstdint>

#define SHUNT_DEVICE __attribute__((device)) __attribute__((always_inline)) inline
#define SHUNT_SHARED __attribute__((shared))
#define SHUNT_KERNEL(threads) extern "C" __attribute__((global)) __attribute__((launch_bounds(threads, 1)))

namespace shunt::cuda {

#define SHUNT_SPECIAL_REGISTER(function, name)    \
  SHUNT_DEVICE std::uint32_t function() {         \
    std::uint32_t value;                          \
    asm("mov.u32 %0, %%" name ";" : "=r"(value)); \
    return value;                                 \
  }
SHUNT_SPECIAL_REGISTER(thread_index, "tid.x")
SHUNT_SPECIAL_REGISTER(thread_count, "ntid.x")
SHUNT_SPECIAL_REGISTER(block_index, "ctaid.x")
SHUNT_SPECIAL_REGISTER(block_count, "nctaid.x")
#undef SHUNT_SPECIAL_REGISTER

SHUNT_DEVICE std::uint64_t nanoseconds() {
  std::uint64_t value;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(value));
  return value;
}

SHUNT_DEVICE void nap() { asm volatile("nanosleep.u32 64;"); }

template <typename To, typename From>
SHUNT_DEVICE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

template <typename Number>
SHUNT_DEVICE Number lesser(Number left, Number right) {
  return left < right ? left : right;
}

template <typename Number>
SHUNT_DEVICE Number greater(Number left, Number right) {
  return left > right ? left : right;
}

}  // namespace shunt::cuda
