#pragma once

#include <cstdint>
#include <vector>

#include "cli/bench/bench.hpp"

namespace shunt::cli {

/// Times and checks each case at each size, as nccl-tests does. Returns the wrong elements on all ranks.
std::uint64_t run_sweep(const std::vector<Case>& cases, const BenchOptions& options, Backend& backend);

}  // namespace shunt::cli
