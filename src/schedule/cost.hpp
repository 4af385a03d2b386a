#pragma once

#include <cstdint>

#include "schedule/model.hpp"
#include "schedule/placement.hpp"

namespace shunt::schedule {

/// A schedule's predicted time as a line in the size of one block. Integers, so that every rank ranks schedules alike.
struct Cost {
  std::uint64_t latency_ns = 0;
  std::uint64_t ns_per_mebibyte = 0;

  [[nodiscard]] constexpr std::uint64_t nanoseconds(std::uint64_t block_bytes) const {
    return latency_ns + (block_bytes >> 20) * ns_per_mebibyte + (((block_bytes & 0xfffff) * ns_per_mebibyte) >> 20);
  }
};

Cost estimate_cost(const Model& model, const Placement& placement);

}  // namespace shunt::schedule
