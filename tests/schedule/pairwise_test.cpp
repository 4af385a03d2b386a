#include "schedule/pairwise.hpp"

#include "helpers.hpp"
#include "schedule/loads.hpp"
#include "schedule/routing.hpp"
#include "schedule/scratch.hpp"

namespace shunt::schedule {
namespace {

using enum Collective;

bool builtin_adds_pairwise(const char* algorithm, const Placement& placement, Collective collective = all_reduce) {
  return adds_pairwise(*Verified::make(make_builtin(algorithm, collective, placement)), placement);
}

TEST(Pairwise, ItsSchedulesAreCorrectAndInOrderOnAnyPlacement) {
  Random random;
  for (int trial = 0; trial < 40; ++trial) {
    Placement placement{{0}, 1 + random.below(2)};
    for (std::uint32_t more = random.below(13); more > 0; --more) {
      placement.host_of.push_back(random.below(std::ranges::max(placement.host_of) + 2));
    }
    for (const Collective collective : {all_reduce, reduce_scatter, reduce}) {
      const auto verified =
          Verified::make(make_pairwise(collective, placement, random.below(placement.host_of.size())));
      EXPECT_TRUE(adds_pairwise(*verified, placement)) << trial;
    }
  }
}

TEST(Pairwise, NeedsNoMoreScratchThanAllRanksExpect) {
  constexpr std::uint32_t kLag = 3;
  for (const Collective collective : {all_reduce, reduce_scatter, reduce}) {
    const Model model = make_pairwise(collective, packed(13, 3));
    std::uint64_t most = 0;
    for (const Program& program : lower_all(model)) {
      std::uint64_t copies = 0;
      for (const wire::Scratch& scratch : program.scratch) copies += scratch.span * kLag + 1;
      most = std::max(most, copies);
    }
    EXPECT_GE(most_scratch_copies(model, kLag).front(), most) << name_of(collective);
    EXPECT_LT(most_scratch_copies(model, kLag).front(), most * 5 / 4) << name_of(collective);
  }
}

TEST(Pairwise, TellsWhichOtherSchedulesAddInItsOrder) {
  EXPECT_TRUE(builtin_adds_pairwise("recursive_doubling", packed(8, 2, 2)));
  EXPECT_TRUE(builtin_adds_pairwise("halving_doubling", dealt(16, 4), reduce_scatter));
  EXPECT_TRUE(builtin_adds_pairwise("ring", packed(2, 1)));
  EXPECT_FALSE(builtin_adds_pairwise("ring", packed(4, 1)));
  EXPECT_FALSE(builtin_adds_pairwise("direct", packed(4, 1))) << "its owner adds in no stated order";
  EXPECT_FALSE(builtin_adds_pairwise("recursive_doubling", packed(8, 3))) << "its pairs straddle hosts";
}

TEST(Pairwise, ASymmetryMustKeepTheTree) {
  const Placement placement = packed(4, 1);
  Model model = make_pairwise(all_reduce, placement);
  model.symmetry = {{1, 2}, {2, 2}};
  EXPECT_TRUE(adds_pairwise(*Verified::make(model), placement));
  model.symmetry = {{1, 4}};
  EXPECT_FALSE(adds_pairwise(*Verified::make(model), placement));
}

TEST(Pairwise, OneFlowInAnotherOrderIsEnoughToFail) {
  const Placement placement = packed(4, 1);
  Model model = make_pairwise(all_reduce, placement);
  model.vts.front().flows.push_back(make_builtin("ring", all_reduce, placement).vts.front().flows.front());
  EXPECT_FALSE(adds_pairwise(*Verified::make(model), placement));
}

TEST(Pairwise, LoadsNoNicMoreThanItMust) {
  for (const std::uint32_t hosts : {2, 3, 4, 5, 6, 7, 8, 9, 12, 17, 32}) {
    const Placement placement = packed(2 * hosts, 2);
    const fabric::Fabric fabric = nominal_fabric(placement);
    const double others = (hosts - 1.0) / hosts;
    for (const auto& [collective, least] :
         {std::pair{all_reduce, 2 * others}, {reduce_scatter, others}, {reduce, 1.0}}) {
      std::vector<double> loads(fabric.links().size());
      add_loads(make_pairwise(collective, placement, 3), fabric, loads);
      const double buffers = loads[find_bottleneck(fabric, loads).link];
      EXPECT_NEAR(buffers, least, 1e-6) << name_of(collective) << " on " << hosts;
    }
  }
}

}  // namespace
}  // namespace shunt::schedule
