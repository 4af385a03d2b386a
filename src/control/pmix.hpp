#pragma once

#include "base/clock.hpp"
#include "control/venue.hpp"

namespace shunt::control {

/// Gives every rank what rank 0 passed, through the key-value store of mpirun or srun. libpmix is loaded on demand.
Venue::Bytes share_through_pmix(const Venue::Bytes& own, Duration timeout);

}  // namespace shunt::control
