#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "schedule/model.hpp"
#include "schedule/placement.hpp"

namespace shunt::schedule {

/// The built-in algorithms for a collective. Each works for any placement.
std::vector<std::string> algorithms_for(Collective collective);

/// Makes a schedule named `algorithm`, with VT r on rail r, or with one VT if there is one host. `owner_shares` is for
/// the direct all-reduce. Throws an Error that lists the algorithms if `algorithm` is not among them.
Model make_builtin(std::string_view algorithm, Collective collective, const Placement& placement,
                   const std::vector<std::uint32_t>& owner_shares = {});

}  // namespace shunt::schedule
