// Verdicts on who waits for whom.
#pragma once

#include <optional>

#include "observe/verdict.hpp"

namespace shunt::observe {

/// For a job in which something has made no progress for a second.
std::optional<Verdict> find_hang(const pb::Record& record, std::span<const pb::Record> others);

}  // namespace shunt::observe
