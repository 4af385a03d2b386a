// What a schedule asks of each link when messages are so large that latency does not count.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/fabric.hpp"
#include "schedule/model.hpp"

namespace shunt::schedule {

/// The task of a schedule's certificate. Without one, its collective on a buffer of one byte.
Task task_of(const Model& model);

/// Adds the bytes that a verified schedule puts on each link in carrying out `task_of(model)`. Every copy of every
/// transfer is counted, with the shares that an executor would give it.
void add_loads(const Model& model, const fabric::Fabric& fabric, std::span<double> loads);

struct Bottleneck {
  std::uint32_t link = 0;
  double nanoseconds = 0;  ///< Infinite if the link is dead.
};

/// The link that needs longest for its load.
Bottleneck find_bottleneck(const fabric::Fabric& fabric, std::span<const double> loads);

}  // namespace shunt::schedule
