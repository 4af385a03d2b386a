#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"

namespace shunt::schedule {

/// For each lane, a bound on the rounds of pieces that any rank holds in scratch, for values that cannot lie in its
/// output. It comes from the model alone, so all ranks can cut their rounds alike to fit.
std::vector<std::uint64_t> most_scratch_copies(const Model& model, std::uint32_t lag);

}  // namespace shunt::schedule
