#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "schedule/bound.hpp"

namespace shunt::synth {

/// Tasks that share a fabric, and are all to finish as soon as possible. Times are in nanoseconds for their bytes.
struct Problem {
  /// Throws if a task is not valid, or its GPUs cannot all reach each other.
  Problem(fabric::Fabric shared_fabric, std::vector<schedule::Task> all_tasks);

  fabric::Fabric fabric;
  std::vector<schedule::Task> tasks;
  std::vector<schedule::TaskGraphs> graphs;
};

/// Link prices, and the time that they prove no solution can beat.
struct Bound {
  std::vector<double> prices;  ///< Scaled so that the links earn 1 in a nanosecond.
  double nanoseconds = 0;

  /// Takes the prices if they prove more. Returns the cheapest ways under them, scaled as above, for each task.
  std::vector<schedule::Cheapest> try_prices(const Problem& problem, std::vector<double> candidate);
};

}  // namespace shunt::synth
