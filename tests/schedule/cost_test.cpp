#include "schedule/cost.hpp"

#include "fabric/hosts.hpp"
#include "helpers.hpp"
#include "schedule/routing.hpp"

namespace shunt::schedule {
namespace {

using ::testing::AnyOf;
using enum Collective;

constexpr std::uint64_t kMebibyte = 1 << 20;

Cost cost_of(const char* algorithm, const Placement& placement) {
  return estimate_cost(make_builtin(algorithm, all_reduce, placement), nominal_fabric(placement));
}

/// The first of the cheapest.
std::string choice(Collective collective, const Placement& placement, std::uint64_t bytes) {
  const std::vector<std::string> algorithms = algorithms_for(collective);
  return std::ranges::min(algorithms, {}, [&](const std::string& algorithm) {
    return estimate_cost(make_builtin(algorithm, collective, placement), nominal_fabric(placement)).score(bytes);
  });
}

TEST(Cost, PicksTheRingForLargeCallsBetweenHostsOfOneRank) {
  for (const std::uint32_t hosts : {2, 3, 4, 5, 8, 9}) {
    for (const std::uint32_t rails : {1, 2, 4}) {
      for (const Collective collective : {all_reduce, all_gather, reduce_scatter}) {
        EXPECT_EQ(choice(collective, packed(hosts, 1, rails), 16 * kMebibyte), "ring") << hosts << " x " << rails;
      }
    }
  }
  EXPECT_EQ(choice(all_reduce, packed(1024, 1, 2), 1024 * kMebibyte), "ring");
}

TEST(Cost, CrossesTheNetworkLeastWhereHostsHoldSeveralRanks) {
  for (const Placement& placement : {packed(4, 2), packed(16, 8, 2), packed(16, 4, 2), dealt(9, 3), packed(7, 3, 2)}) {
    EXPECT_THAT(choice(all_reduce, placement, 64 * kMebibyte), AnyOf("two_level", "ring"));
  }
  EXPECT_EQ(choice(all_reduce, packed(1024, 8, 2), 1024 * kMebibyte), "two_level");
}

TEST(Cost, PicksFewStepsForSmallCalls) {
  EXPECT_EQ(choice(all_reduce, packed(2, 2), 8), "recursive_doubling");
  EXPECT_EQ(choice(all_reduce, packed(4, 1, 2), 8), "recursive_doubling");
  EXPECT_EQ(choice(all_reduce, packed(16, 1), 8), "recursive_doubling");
  EXPECT_EQ(choice(all_reduce, packed(1024, 1), 8), "trivance_latency");
  EXPECT_EQ(choice(broadcast, packed(256, 1), 8), "tree");
}

TEST(Cost, TwoRanksOfOneHostHalveTheReductionOfLargeCalls) {
  EXPECT_EQ(choice(all_reduce, packed(2, 2), kMebibyte / 4), "ring");
}

TEST(Cost, FollowsTheRatesOfTheFabric) {
  // A ring of four has six steps. Each rank sends 1.5 blocks and reduces 0.75.
  const Cost ring = cost_of("ring", packed(4, 1));
  EXPECT_EQ(ring.nanoseconds(0), 6 * 27'010);
  EXPECT_NEAR(ring.nanoseconds(4096), 6 * (27'010 + 1024 / 1.25), 2);
  EXPECT_NEAR(ring.nanoseconds(16 * kMebibyte), 27'010 + 24 * kMebibyte / 1.25, 2);
  EXPECT_NEAR(ring.score(16 * kMebibyte) - ring.nanoseconds(16 * kMebibyte), 12.0 * kMebibyte / 16, 2);
  EXPECT_NEAR(cost_of("ring", packed(4, 1, 2)).nanoseconds(16 * kMebibyte), 27'010 + 12 * kMebibyte / 1.25, 2);
  EXPECT_EQ(cost_of("ring", packed(1, 1)).score(kMebibyte), 0);
}

TEST(Cost, RanksOfAHostShareItsNic) {
  const Model ring = make_builtin("ring", all_reduce, packed(8, 4));
  EXPECT_GT(estimate_cost(ring, nominal_fabric(dealt(8, 2))).nanoseconds(64 * kMebibyte),
            3 * estimate_cost(ring, nominal_fabric(packed(8, 4))).nanoseconds(64 * kMebibyte));
}

TEST(Cost, DependsOnlyOnTheRatioOfShares) {
  const Placement placement = packed(4, 1);
  const auto cost = [&](const std::vector<std::uint32_t>& shares) {
    return estimate_cost(make_builtin("direct", all_reduce, placement, shares), nominal_fabric(placement))
        .score(kMebibyte);
  };
  EXPECT_EQ(cost({5, 5, 5, 5}), cost({}));
  EXPECT_GT(cost({5, 1, 1, 1}), cost({}));
}

TEST(Cost, FindsTheOneSlowOrDeadNicAmongManyHosts) {
  const Placement placement = packed(512, 4, 2);
  const Model ring = make_builtin("ring", all_reduce, placement);
  fabric::Fabric fabric = nominal_fabric(placement);
  const double healthy = estimate_cost(ring, fabric).all_lanes.link_ns_per_byte;
  const std::uint32_t nic = fabric.find_link(fabric.node_named("rail1"), fabric.node_named("host77")).value_or(0);
  fabric.set_rate(nic, fabric::Hosts::kNicGbytesPerS / 10);
  EXPECT_NEAR(estimate_cost(ring, fabric).all_lanes.link_ns_per_byte, 10 * healthy, 1e-9);
  fabric.set_rate(nic, 0);
  EXPECT_EQ(estimate_cost(ring, fabric).score(kMebibyte), Cost::kNever);
}

TEST(Cost, ASampleOfHostsGivesWhatAllGive) {
  const Placement placement = packed(64, 4, 2);
  const fabric::Fabric fabric = nominal_fabric(placement);
  for (const Builtin& builtin : all_builtins()) {
    const Model model = builtin.make(placement);
    const Cost sampled = estimate_cost(model, fabric, 1000);
    const Cost whole = estimate_cost(model, fabric, kThoroughCostBudget);
    for (const std::uint64_t bytes : {std::uint64_t{8}, 256 * kMebibyte}) {
      EXPECT_NEAR(static_cast<double>(sampled.score(bytes)) / static_cast<double>(whole.score(bytes)), 1, 0.1)
          << builtin << ", " << bytes;
    }
  }
}

TEST(Cost, RefusesAFabricOfAnotherSize) {
  const Model ring = make_builtin("ring", all_reduce, packed(8, 4));
  EXPECT_THAT(error_of([&] { estimate_cost(ring, nominal_fabric(packed(4, 1))); }),
              HasSubstr("is for 8 ranks, but the fabric has 4 GPUs"));
}

}  // namespace
}  // namespace shunt::schedule
