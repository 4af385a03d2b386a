#pragma once

#include <cstdint>

#include "cli/bench/bench.hpp"

namespace shunt::cli {

/// Repeats one call out of place with no other traffic between the calls, and rank 0 prints a line for each.
/// Returns the wrong elements on all ranks. A run with a duration must be a non-empty all-reduce that sums.
std::uint64_t run_timeline(const Case& what, const BenchOptions& options, Backend& backend);

}  // namespace shunt::cli
