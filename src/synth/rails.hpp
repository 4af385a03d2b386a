// Schedules with a VT for each rail, between which the runtime can move shares when a NIC slows.
#pragma once

#include <vector>

#include "schedule/model.hpp"
#include "synth/problem.hpp"

namespace shunt::synth {

/// Replaces each task by one for each rail, with an equal part of the bytes, that may use no other rail. Throws if a
/// rail alone does not connect a task's GPUs.
Problem split_by_rail(const Problem& whole);

/// Makes each schedule of a split problem a VT of its task's schedule in `whole`.
std::vector<schedule::Model> join_rails(std::vector<schedule::Model> parts, const Problem& whole, const Bound& bound);

}  // namespace shunt::synth
