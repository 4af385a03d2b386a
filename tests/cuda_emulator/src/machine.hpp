// A running grid. One thread of the host runs all its blocks, in turns.
#pragma once

#include <atomic>

#include "memory.hpp"
#include "program.hpp"

namespace emulator {

class WeakMemory;

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  std::vector<std::byte> parameters;
  unsigned blocks;
  unsigned threads;
  int device;
};

/// Returns when the grid has ended or `device_error` is set. Throws a Failure if the kernel faults.
void run_grid(const Launch& launch, const std::atomic<cudaError_t>& device_error);

struct Grid {
  static constexpr std::size_t kHints = 256;

  const Launch& launch;
  WeakMemory* weak_memory = nullptr;
  std::vector<AllocationPointer> allocations;  ///< Those that it has used.
  const Region* hints[kHints] = {};            ///< The allocation last seen at addresses with this hash.
  bool polled = false;
  bool progressed = false;
};

/// Lanes of one warp that are at the same instruction.
struct Path {
  enum class State : std::uint8_t { ready, yielded, at_barrier };

  std::uint32_t position;
  LaneMask lanes;
  State state = State::ready;
};

struct Warp {
  Word* registers;
  const Word* constants;
  Grid* grid;
  const Region* windows;  ///< Indexed by Space.
  unsigned block;
  unsigned first_thread;
  bool polled = false;
  std::vector<Path> paths;

  [[nodiscard]] Word* result(Operand operand) const { return registers + operand; }
  [[nodiscard]] const Word* source(Operand operand) const {
    return (operand >= kConstant ? constants : registers) + (operand & ~kConstant);
  }

  void note_poll() { polled = grid->polled = true; }
};

/// The lanes of a mask, for a range-based loop.
struct EachLane {
  LaneMask rest;

  [[nodiscard]] EachLane begin() const { return *this; }
  [[nodiscard]] static EachLane end() { return {0}; }
  bool operator==(const EachLane&) const = default;
  unsigned operator*() const { return __builtin_ctz(rest); }
  void operator++() { rest &= rest - 1; }
};

}  // namespace emulator
