#pragma once

#include "synth/effort.hpp"
#include "synth/problem.hpp"

namespace shunt::synth {

/// The best bound that can be had without solving the whole problem: from the tightest cuts, and from the programme in
/// which links that look alike share a price. It is always positive, and on regular fabrics it is the optimum.
Bound find_bound(const Problem& problem, const Effort& effort);

}  // namespace shunt::synth
