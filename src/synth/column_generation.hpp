// The exact engine. A master programme mixes the known columns so that the busiest row finishes soonest. Its dual
// values are link prices, under which the cheapest trees and paths are the next columns, and which also prove a bound.
#pragma once

#include <optional>
#include <vector>

#include "synth/effort.hpp"
#include "synth/solution.hpp"

namespace shunt::synth {

/// Raises `bound`, which must be positive. `seeds` are none, or at least one for each commodity. Ends at the effort's
/// goal or deadline, or when no column would help, and returns the best mix if it found any.
std::optional<Solution> solve_exactly(const Problem& problem, const Reduction& reduction, RoutePool& routes,
                                      Bound& bound, std::vector<Column> seeds, const Effort& effort);

}  // namespace shunt::synth
