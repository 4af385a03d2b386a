// Predicts a schedule's time on a fabric. docs/schedules.md gives the formula. It uses only the four operations, in a
// fixed order, so every rank gets the same numbers.
#pragma once

#include <algorithm>
#include <cstdint>

#include "fabric/fabric.hpp"
#include "schedule/model.hpp"

namespace shunt::schedule {

/// How long a lane takes to start sending or receiving a message. Later rounds stream, and pay nothing.
constexpr double start_up_ns(double route_latency_ns, std::size_t pieces) {
  return std::clamp(route_latency_ns * 0.08, 100.0, 2000.0) + 10.0 * static_cast<double>(pieces);
}

/// Sizes are those of one block; under a demand matrix, of the mean block.
struct Cost {
  /// The time of a schedule that needs a dead link, or a route that the fabric lacks.
  static constexpr std::uint64_t kNever = std::uint64_t{1} << 60;

  /// A *chain* is a sequence of messages of which each waits for the one before.
  struct Terms {
    double start_ns = 0;    ///< The longest chain of empty messages, which start one after the other at each rank.
    double chain_ns = 0;    ///< The same if none has to wait for another's start.
    double message_ns = 0;  ///< The greatest latency of one message.
    double chain_ns_per_byte = 0;    ///< The slowest chain, when links are shared only within a step.
    double step_ns_per_byte = 0;     ///< The slowest message of such a chain.
    double link_ns_per_byte = 0;     ///< The busiest link, over all steps.
    double fill_rounds = 1;          ///< By which a step trails the one before, while the pipeline fills.
    double caution_ns_per_byte = 0;  ///< What `score` adds.
  };

  /// The prediction, which agrees with the simulator.
  [[nodiscard]] std::uint64_t nanoseconds(std::uint64_t block_bytes) const;
  /// The same if the call is cut into `rounds`, at least 1.
  [[nodiscard]] std::uint64_t nanoseconds(std::uint64_t block_bytes, std::uint64_t rounds) const;
  /// What the runtime chooses by: the prediction, and charges for reducing and for NICs that talk to many hosts.
  [[nodiscard]] std::uint64_t score(std::uint64_t block_bytes) const;
  /// With more rounds than this, those in flight would not cover the links' latency. At least 1.
  [[nodiscard]] std::uint64_t most_rounds(std::uint64_t block_bytes) const;

  [[nodiscard]] const Terms& terms_for(std::uint64_t block_bytes) const {
    return block_bytes < one_lane_below ? one_lane : all_lanes;
  }

  Terms all_lanes;
  Terms one_lane;  ///< A small call runs only on the lane with the largest share.
  std::uint64_t one_lane_below = 0;
  double rounds_per_byte = 0;  ///< As the executor cuts.
  double most_rounds_per_byte = 0;
};

/// Enough for the runtime, whose hosts are alike.
inline constexpr std::size_t kQuickCostBudget = 1U << 15;
/// For offline use. It takes up to about a second.
inline constexpr std::size_t kThoroughCostBudget = 1U << 22;

/// `model` must be verified. Throws if the fabric has another number of GPUs.
///
/// If a symmetry expands to more than `budget` transfers, only the hosts with the slowest links are examined. Traffic
/// between the others is then missed, which matters if the busiest link is one that several hosts share.
Cost estimate_cost(const Model& model, const fabric::Fabric& fabric, std::size_t budget = kQuickCostBudget);

}  // namespace shunt::schedule
