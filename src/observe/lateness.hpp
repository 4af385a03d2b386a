#pragma once

#include <optional>

#include "observe/verdict.hpp"

namespace shunt::observe {

/// For a job that runs, but keeps waiting for the same rank. It compares durations only, so clocks need not agree.
std::optional<Verdict> find_late_rank(const pb::Record& record);

}  // namespace shunt::observe
