#include <fstream>

#include "fabric/hosts.hpp"
#include "helpers.hpp"
#include "schedule/symmetry.hpp"
#include "synth/prediction.hpp"

namespace shunt::synth {
namespace {

/// Boxes of 8 GPUs on an NVSwitch, whose NICs meet at the switch "fabric".
template <typename NicRate>
Fabric boxes(std::uint32_t count, NicRate nic_rate) {
  Fabric fabric;
  for (std::uint32_t gpu = 0; gpu < 8 * count; ++gpu) fabric.add_gpu(fmt::format("gpu{}", gpu));
  const std::uint32_t network = fabric.add_switch("fabric");
  for (std::uint32_t gpu = 0; gpu < 8 * count; ++gpu) {
    if (gpu % 8 == 0) fabric.add_switch(fmt::format("nvswitch{}", gpu / 8));
    fabric.add_cable({gpu, network + 1 + gpu / 8, 300});
    fabric.add_cable({gpu, network, nic_rate(gpu)});
  }
  return fabric;
}

Fabric healthy_boxes(std::uint32_t count) {
  return boxes(count, [](std::uint32_t) { return 25.0; });
}

Options starting_from(const Solved& earlier) { return {.start = {&earlier.model()}}; }

TEST(Synthesis, MeetsEveryReferenceOptimumAndExceedsNone) {
  std::ifstream table(SOURCE_FOLDER "/tests/fabrics/expected.tsv");
  std::string name;
  std::string ignored;
  std::getline(table, ignored);
  int optima = 0;
  while (table >> name >> ignored >> ignored) {
    for (const Collective collective : {all_gather, all_reduce, all_to_all}) {
      SCOPED_TRACE(fmt::format("{} {}", name, name_of(collective)));
      double optimum = 0;
      table >> optimum;
      const Solved solved(reference(name), collective);
      EXPECT_GE(1 / solved.nanoseconds, 0.99 * optimum);
      EXPECT_LE(1 / solved.nanoseconds, optimum + 1e-4);
      EXPECT_GE(1 / solved.least_nanoseconds, optimum - 1e-4);
      EXPECT_GE(solved.of_bound(), 0.99);
      ++optima;
    }
  }
  EXPECT_EQ(optima, 90);
}

TEST(Synthesis, ProvesItselfOnIrregularFabrics) {
  Random random;
  for (int trial = 0; trial < 20; ++trial) {
    const Fabric fabric = irregular(random, 2 + random.below(11), random.below(4), random.one_in(2));
    for (const Collective collective : kSynthesised) {
      SCOPED_TRACE(fmt::format("trial {} {}", trial, name_of(collective)));
      Task task = on_all(fabric, collective);
      if (schedule::is_rooted(collective)) task.root = random.below(task.gpus.size());
      EXPECT_GE(Solved(fabric, {task}).of_bound(), 0.99);
    }
  }
}

TEST(Synthesis, ReachesTheOptimumItselfWithNoGap) {
  EXPECT_NEAR(1 / Solved(reference("a100_x2_nic10"), all_reduce, {.effort = {.gap = 0}}).nanoseconds, 172.1875, 0.01);
}

TEST(Synthesis, NeedsNoSymmetryBeyondTheReachOfTheProgramme) {
  Random random;
  std::vector<double> box_rates(21);
  const Fabric fabric = boxes(box_rates.size(), [&](std::uint32_t gpu) {
    const double rate = 10 + random.below(1500) / 100.0;
    box_rates[gpu / 8] += rate;
    return rate;
  });
  const double all_rates = std::accumulate(box_rates.begin(), box_rates.end(), 0.0);
  EXPECT_NEAR(Solved(fabric, all_gather).nanoseconds * std::ranges::min(box_rates) * 21 / 20, 1, 0.01);
  EXPECT_NEAR(Solved(fabric, all_reduce).nanoseconds * all_rates / (2 * 20), 1, 0.01);
}

TEST(Synthesis, StoresOnceWhatASymmetryRepeats) {
  for (const char* name : {"a100_x4", "a100_x4_rail", "torus_3x3x3", "zcube_4_2"}) {
    const Solved solved(reference(name), all_gather);
    EXPECT_EQ(schedule::Symmetry(solved.model().ranks, solved.model().symmetry).orbits(), 1) << name;
    EXPECT_LE(solved.model().vts.front().flows.size(), 3) << name;
  }
  EXPECT_TRUE(Solved(reference("a100_x4_nic10"), all_gather).model().symmetry.empty());
}

TEST(Synthesis, GivesEachRailAVtOnlyWhereTheRailsAreAlike) {
  const Fabric even = fabric::make_hosts({{0, 0, 1, 1, 2, 2}, {1, 1, 1}});
  const Solved solved(even, all_gather);
  ASSERT_EQ(solved.model().vts.size(), 3);
  for (std::uint32_t rail = 0; rail < 3; ++rail) {
    EXPECT_TRUE(schedule::on_rail(solved.model().vts[rail], rail) == solved.model().vts[rail]);
  }
  EXPECT_NEAR(1 / solved.nanoseconds, 3 * 3 / 2.0, 0.03);
  EXPECT_EQ(Solved(degraded(even, "host1", "rail2", 0.5), all_gather).model().vts.size(), 1);
}

TEST(Synthesis, GivesEachRailAVtOnRequestAndSaysWhatThatCosts) {
  const Fabric uneven = fabric::make_hosts({{0, 0, 1, 1}, {1, 3}});
  const Solved solved(uneven, all_reduce, {.vt_per_rail = true});
  EXPECT_EQ(solved.model().vts.size(), 2);
  EXPECT_NEAR(solved.of_bound(), 0.5, 0.01);
  EXPECT_THAT(error_of([&] { Solved(degraded(uneven, "host0", "rail1", 0), all_reduce, {.vt_per_rail = true}); }),
              HasSubstr("on rail 1 alone: the fabric is disconnected"));
}

TEST(Synthesis, SolvesAnIrregularAllToAllOfThousandsOfBlocks) {
  Random random;
  EXPECT_GE(Solved(irregular(random, 72, 0, true), all_to_all).of_bound(), 0.99);
}

TEST(Synthesis, RefusesAtOnceWhatNoScheduleCouldHold) {
  EXPECT_THAT(error_of([&] { Solved(degraded(healthy_boxes(256), "gpu0", "fabric", 1), all_to_all); }),
              HasSubstr("too large for a schedule"));
}

TEST(Synthesis, NamesRailsThatTheRuntimeCanFollow) {
  // Hosts 0 and 2 share no rail, so their ranks must go through a rank of host 1, and not just through its NICs.
  const Fabric fabric =
      degraded(degraded(fabric::make_hosts({{0, 1, 2}, {1, 2}}), "host0", "rail0", 0), "host2", "rail1", 0);
  for (const Collective collective : kSynthesised) {
    const Solved solved(fabric, collective);
    Model by_rail_alone = solved.model();
    by_rail_alone.certificate.reset();
    EXPECT_NEAR(nanoseconds_of({&by_rail_alone, 1}, fabric), solved.nanoseconds, 1e-9);
    for (const schedule::Flow& flow : solved.model().vts.front().flows) {
      for (const schedule::Transfer& transfer : flow.transfers) EXPECT_NE(transfer.from + transfer.to, 2);
    }
  }
}

TEST(Synthesis, RoutesASkewedDemandBetterThanAnEvenScheduleDoes) {
  const Fabric fabric = reference("a100_x2");
  Task task = on_all(fabric, all_to_all);
  task.demand.assign(16 * 16, 1);
  for (std::size_t source = 0; source < 16; ++source) task.demand[source * 16 + 3] = 20;
  task.demand[5] = 0;
  const Solved skewed(fabric, {task});
  EXPECT_GE(skewed.of_bound(), 0.99);
  Model even = Solved(fabric, all_to_all).model();
  even.certificate.value().tasks = {task};
  EXPECT_GT(nanoseconds_of({&even, 1}, fabric), 3 * skewed.nanoseconds);
}

TEST(Synthesis, RunsTwoCollectivesTogetherSoonerThanInTurn) {
  const Fabric fabric = reference("mesh_4x4");
  const Solved together(fabric, {on_all(fabric, all_gather), on_all(fabric, reduce_scatter)});
  EXPECT_GE(together.of_bound(), 0.99);
  EXPECT_GT(Solved(fabric, all_gather).nanoseconds + Solved(fabric, reduce_scatter).nanoseconds,
            1.45 * together.nanoseconds);
}

TEST(Synthesis, KeepsEachCollectiveToItsOwnGpus) {
  const Fabric fabric = reference("a100_x2");
  const Solved solved(fabric, {{all_gather, 12, {0, 1, 2, 3}}, {all_reduce, 1, {8, 0}}, {reduce, 1, {9, 2, 15}, 1}});
  EXPECT_EQ(solved.result.schedules[1].ranks, 2);
  EXPECT_GE(solved.of_bound(), 0.99);
  EXPECT_NEAR(solved.nanoseconds, 1 / 25.0, 1e-3);
}

TEST(Synthesis, TradesDepthAndTreesForLatency) {
  const Fabric fabric = reference("a100_x4_nic10");
  const auto at = [&](Collective collective, double bytes, bool heeds_latency) {
    return Solved(fabric, {{collective, bytes, fabric::all_gpus(fabric)}}, {.heeds_latency = heeds_latency});
  };
  for (const Collective collective : {broadcast, all_gather}) {
    const Solved small = at(collective, 1024, true);
    const Solved unheeding = at(collective, 1024, false);
    EXPECT_LT(small.steps(), unheeding.steps());
    EXPECT_LT(small.model().vts.front().flows.size(), unheeding.model().vts.front().flows.size());
    EXPECT_LT(predict_nanoseconds(small.result.schedules, fabric),
              0.8 * predict_nanoseconds(unheeding.result.schedules, fabric));
    EXPECT_GE(at(collective, 0x1p34, true).of_bound(), 0.99);
  }
}

TEST(Synthesis, ReportsProgressAndIsRepeatable) {
  std::vector<double> times;
  const auto note = [&](const Progress& progress) { times.push_back(progress.nanoseconds); };
  const Solved solved(reference("dgx1_link0"), all_reduce, {.effort = {kDefaultGap, std::nullopt, note}});
  ASSERT_FALSE(times.empty());
  EXPECT_NEAR(times.back(), solved.nanoseconds, 1e-6);
  EXPECT_TRUE(Solved(reference("dgx1_link0"), all_reduce).model() == solved.model());
}

TEST(Synthesis, NamesTheCutOfADisconnectedFabric) {
  const Fabric fabric = degraded(reference("ring8_link0"), "gpu3", "gpu4", 0);
  const std::string error = error_of([&] { Solved(fabric, all_reduce); });
  EXPECT_THAT(error, HasSubstr("from {gpu0, gpu4, gpu5, gpu6, gpu7} to {gpu1, gpu2, gpu3}"));
  EXPECT_THAT(error, ::testing::AllOf(HasSubstr("gpu0 -> gpu1"), HasSubstr("gpu4 -> gpu3")));
}

TEST(Resynthesis, ChangesFewEdgesForOneNic) {
  const Fabric healthy = healthy_boxes(8);
  for (const Collective collective : {all_gather, reduce_scatter, all_reduce, all_to_all}) {
    const Solved before(healthy, collective);
    EXPECT_EQ(Solved(healthy, collective, starting_from(before)).result.part_changed, 0);
    for (const double rate : {0.0, 2.5}) {
      SCOPED_TRACE(fmt::format("{} at {}", name_of(collective), rate));
      const Solved after(degraded(healthy, "gpu13", "fabric", rate), collective, starting_from(before));
      EXPECT_GE(after.of_bound(), 0.99);
      EXPECT_LT(after.result.part_changed.value(), 0.15);
      EXPECT_LE(after.steps(), 12);
      EXPECT_GE(Solved(healthy, collective, starting_from(after)).of_bound(), 0.99);
    }
  }
}

TEST(Resynthesis, FollowsRandomChangesOfIrregularFabrics) {
  Random random;
  for (int trial = 0; trial < 30; ++trial) {
    SCOPED_TRACE(trial);
    Fabric fabric = irregular(random, 3 + random.below(8), random.below(3), true);
    const Collective collective = random.pick(kSynthesised);
    const Solved before(fabric, collective);
    for (int change = 0; change < 4; ++change) {
      Fabric changed = fabric;
      changed.set_rate(random.below(fabric.links().size()), random.below(3));
      if (error_of([&] { Problem(changed, {on_all(changed, collective)}); }).empty()) fabric = changed;
    }
    Options options = starting_from(before);
    EXPECT_GE(Solved(fabric, collective, options).of_bound(), 0.99);
    options.effort.deadline = Clock::now();
    EXPECT_TRUE(std::isfinite(Solved(fabric, collective, options).nanoseconds)) << "a dead link is in use";
  }
}

TEST(Resynthesis, RefusesAScheduleOfAnotherProblem) {
  const Fabric fabric = reference("dgx1");
  const Solved before(fabric, all_gather);
  EXPECT_THAT(error_of([&] { Solved(fabric, all_reduce, starting_from(before)); }),
              HasSubstr("is for all_gather, not all_reduce"));
  EXPECT_THAT(error_of([&] { Solved(reference("a100_x2"), all_gather, starting_from(before)); }),
              HasSubstr("is for 8 GPUs, not 16"));
  Model doubled = before.model();
  std::vector<schedule::Transfer>& transfers = doubled.vts.front().flows.front().transfers;
  transfers.push_back(transfers.back());
  ++transfers.back().step;
  EXPECT_THAT(error_of([&] { Solved(fabric, all_gather, {.start = {&doubled}}); }),
              HasSubstr("not the trees and paths"));
}

}  // namespace
}  // namespace shunt::synth
