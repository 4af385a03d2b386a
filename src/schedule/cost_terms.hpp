#pragma once

#include "schedule/cost.hpp"
#include "schedule/hops.hpp"

namespace shunt::schedule {

/// Walks the hops once, step by step.
Cost::Terms estimate_terms(const Model& model, const fabric::Fabric& fabric, Routing& routing, const Hops& hops);

}  // namespace shunt::schedule
