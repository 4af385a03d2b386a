#pragma once

#include <span>
#include <vector>

#include "schedule/model.hpp"
#include "synth/solution.hpp"

namespace shunt::synth {

/// The columns of earlier schedules, one for each of the problem's tasks, with their symmetry expanded.
///
/// The schedules must be verified, and `reduction` must merge nothing. Links are matched by their nodes' names. An edge
/// or path that would cross a link which is dead or gone gets the empty route. Throws if a schedule was not synthesised
/// for the same collective on the same GPUs.
std::vector<Column> restore(const Problem& problem, const Reduction& reduction,
                            std::span<const schedule::Model* const> schedules, RoutePool& routes);

/// The part of the edges and paths of `columns` that differ from those of the column of `start` which they came from.
double part_changed(const std::vector<Column>& start, const std::vector<Column>& columns);

}  // namespace shunt::synth
