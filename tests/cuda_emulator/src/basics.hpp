// What every part of the emulator shares: errors, switches and the clock.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <ctime>
#include <string>
#include <utility>

namespace emulator {

using Word = std::uint64_t;

inline constexpr int kMaxDevices = 32;
inline constexpr int kMultiprocessors = 64;
inline constexpr int kBlocksPerMultiprocessor = 2;
inline constexpr unsigned kMaxThreadsPerBlock = 1024;
inline constexpr std::size_t kMaxSharedBytes = 48 << 10;
inline constexpr std::size_t kDeviceBytes = std::size_t{16} << 30;
inline constexpr int kFreshPoison = 0xcd;

/// Thrown inside the emulator. A runtime call returns the code, and prints the message if there is one.
struct Failure {
  cudaError_t code;
  std::string message;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail(cudaError_t code, std::string message = {}) {
  throw Failure{code, std::move(message)};
}

inline void require(bool condition, cudaError_t code = cudaErrorInvalidValue) {
  if (!condition) fail(code);
}

struct Settings {
  int devices;
  bool weak_memory;
  bool peer_access;
  bool random_order;
  Word seed;
};

/// Read from the environment at the first call.
const Settings& settings();

/// Comparable between the processes of one machine.
inline Word nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<Word>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

constexpr Word round_up(Word value, Word multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace emulator
