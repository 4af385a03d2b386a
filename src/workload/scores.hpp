// Judges a fabric for a plan in milliseconds, for a search among thousands.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "sim/route.hpp"
#include "workload/plan.hpp"
#include "workload/switch_loss.hpp"

namespace shunt::workload {

/// All that the jobs send of one or two kinds of traffic in an iteration, sent at once.
struct PatternTime {
  /// "tensor", "data", "pipeline", "expert", "cache", "data+pipeline", "data+expert" or "data+cache".
  std::string_view name;
  double seconds = 0;  ///< What its busiest link needs, plus its longest chain of latencies.
};

struct Scores {
  /// Those for which the plan has traffic, so the same ones in the same order on every fabric.
  std::vector<PatternTime> patterns;
  /// The slowest job's iteration, estimated from the patterns of its own traffic.
  double estimated_seconds = 0;
  double all_gather_gbytes_per_s = 0;  ///< From all_gather_cut_bound.
  SwitchLoss switch_loss;
};

/// Nothing if some GPU cannot reach another. The same input gives the same result, and threads may share the arguments.
std::optional<Scores> score(const fabric::Fabric& fabric, const Plan& plan, const sim::RoutingOptions& routing = {});

}  // namespace shunt::workload
