#pragma once

#include <vector>

#include "schedule/model.hpp"
#include "synth/rotations.hpp"
#include "synth/solution.hpp"

namespace shunt::synth {

/// Schedules the links: turns tidy columns into one schedule for each task, with its certificate and no name.
///
/// A transfer's step is its depth in its tree, so all trees advance together and a large call runs them as one
/// pipeline. They share a VT, because only within a lane do flows keep their proportions on a shared link.
std::vector<schedule::Model> emit(const Problem& problem, const Rotations& rotations, const Reduction& reduction,
                                  const RoutePool& routes, const std::vector<Column>& columns, const Bound& bound);

}  // namespace shunt::synth
