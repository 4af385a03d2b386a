#include "schedule/cost.hpp"

#include "helpers.hpp"

namespace shunt::schedule {
namespace {

using ::testing::AnyOf;
using enum Collective;

constexpr std::uint64_t kMebibyte = 1 << 20;

Cost cost_of(const char* algorithm, const Placement& placement) {
  return estimate_cost(make_builtin(algorithm, all_reduce, placement), placement);
}

/// The first of the cheapest.
std::string choice(Collective collective, const Placement& placement, std::uint64_t bytes) {
  const std::vector<std::string> algorithms = algorithms_for(collective);
  return std::ranges::min(algorithms, {}, [&](const std::string& algorithm) {
    return estimate_cost(make_builtin(algorithm, collective, placement), placement).nanoseconds(bytes);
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

TEST(Cost, FollowsTheRatesOfTheModel) {
  // A ring of four sends 1.5 blocks from each rank, passes over 3.75 in memory, and has six steps.
  const Cost one_rail = cost_of("ring", packed(4, 1));
  EXPECT_NEAR(one_rail.ns_per_mebibyte, 1.5 * kMebibyte / 1.25 + 3.75 * kMebibyte / 16, 2);
  EXPECT_NEAR(one_rail.latency_ns, 6 * 27'000, 100);
  EXPECT_NEAR(cost_of("ring", packed(4, 1, 2)).ns_per_mebibyte, 0.75 * kMebibyte / 1.25 + 3.75 * kMebibyte / 16, 2);
  EXPECT_EQ(cost_of("ring", packed(1, 1)).nanoseconds(kMebibyte), 0);
}

TEST(Cost, RanksOfAHostShareItsNic) {
  const Model ring = make_builtin("ring", all_reduce, packed(8, 4));
  EXPECT_GT(estimate_cost(ring, dealt(8, 2)).ns_per_mebibyte, 3 * estimate_cost(ring, packed(8, 4)).ns_per_mebibyte);
}

TEST(Cost, DependsOnlyOnTheRatioOfShares) {
  const Placement placement = packed(4, 1);
  const auto cost = [&](const std::vector<std::uint32_t>& shares) {
    return estimate_cost(make_builtin("direct", all_reduce, placement, shares), placement).ns_per_mebibyte;
  };
  EXPECT_EQ(cost({5, 5, 5, 5}), cost({}));
}

TEST(Cost, RefusesAPlacementOfAnotherSize) {
  const Model ring = make_builtin("ring", all_reduce, packed(8, 4));
  EXPECT_THAT(error_of([&] { estimate_cost(ring, packed(4, 1)); }), HasSubstr("is for 8 ranks, not 4"));
}

}  // namespace
}  // namespace shunt::schedule
