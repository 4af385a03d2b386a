#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"
#include "shunt/schedule.hpp"

namespace shunt::schedule {

/// Where a job's ranks run.
struct Placement {
  std::vector<std::uint32_t> host_of;  ///< For each rank. Hosts are numbered from 0 in order of their first rank.
  std::uint32_t rails = 1;             ///< Between hosts.
};

Placement place(const Shape& shape);

/// Throws unless a communicator so placed has the schedule's ranks and rails.
void check_fit(const Model& model, const Placement& placement);

/// The number of ranks on each host. Throws an Error if the placement breaks the rules above or a limit.
std::vector<std::uint32_t> host_sizes(const Placement& placement);

}  // namespace shunt::schedule
