#pragma once

#include <cstdint>

#include "schedule/cost.hpp"

namespace shunt::sim {

/// How many rounds to simulate, out of the `executor_rounds` that an executor would run. `round_work` is the work of
/// one, counted in messages. docs/simulator.md gives the two reasons for running fewer.
std::uint64_t choose_rounds(const schedule::Cost& cost, std::uint64_t block_bytes, std::uint64_t executor_rounds,
                            std::uint64_t round_work, double tolerance);

}  // namespace shunt::sim
