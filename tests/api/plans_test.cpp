// Swaps, rules and the schedule tree.
#include <gmock/gmock.h>

#include <atomic>

#include "api/trial.hpp"
#include "support/throws.hpp"

namespace shunt::testing {
namespace {

constexpr Collective kAllReduce = Collective::all_reduce;

const JobShape kFourHosts{.ranks = 4, .ranks_per_host = 1, .rails = 2};

/// Swaps on every rank, and runs the call that agrees and the first call under the new plan. A third call keeps any
/// rank from staging the next swap before all have read their status.
Status swap_and_run(Communicator& communicator, const std::string& name) {
  communicator.swap(kAllReduce, name);
  for (int call = 0; call < 2; ++call) Checker(communicator).check({.count = 5000});
  Status status = communicator.status();
  Checker(communicator).check({.count = 5000});
  return status;
}

/// The same steps under another name, which makes it another schedule.
Schedule renamed(const Schedule& schedule, const std::string& name) {
  std::string json = schedule.to_json();
  return Schedule::parse(json.replace(json.find(schedule.name()), schedule.name().size(), name));
}

TEST(Swap, BetweenSchedulesWithTheSamePeersOpensNoConnection) {
  run_job(kFourHosts, [](Communicator& communicator) {
    communicator.admit(renamed(Schedule::builtin("ring", kAllReduce, {.ranks = 4, .rails = 2}), "twin"));
    const Status before = swap_and_run(communicator, "ring");
    const Status after = swap_and_run(communicator, "twin");
    EXPECT_EQ(after.schedule, "twin");
    EXPECT_EQ(after.connections_opened, before.connections_opened);
    const Migration& migration = after.migrations.back();
    EXPECT_EQ(migration.first_call, 4);
    EXPECT_EQ(migration.built, (Resources{0, 0, 1}));
    EXPECT_EQ(migration.kept, (Resources{2, 4, 0}));
    EXPECT_EQ(migration.freed, (Resources{0, 0, 1}));
  });
}

TEST(Swap, BuildsAndFreesOnlyTheDifference) {
  run_job(kFourHosts, [](Communicator& communicator) {
    const Status ring = swap_and_run(communicator, "ring");
    const Status direct = swap_and_run(communicator, "direct");
    EXPECT_EQ(direct.connections_opened - ring.connections_opened, 2) << "one new peer on two rails";
    EXPECT_EQ(direct.migrations.back().built, (Resources{1, 2, 1}));
    EXPECT_EQ(direct.migrations.back().freed, (Resources{0, 0, 1}));
    const Status back = swap_and_run(communicator, "ring");
    EXPECT_EQ(back.connections_opened, direct.connections_opened);
    EXPECT_EQ(back.migrations.back().freed, (Resources{1, 2, 1}));
    EXPECT_EQ(back.resources, ring.resources);
  });
}

TEST(Swap, OneRankCanSendAScheduleThatOnlyItKnows) {
  run_job(kFourHosts, [](Communicator& communicator) {
    if (communicator.rank() == 2) {
      const Shape shape{.ranks = 4, .rails = 2, .owner_shares = {3, 0, 1, 2}};
      communicator.admit(renamed(Schedule::builtin("direct", kAllReduce, shape), "lopsided"));
      communicator.swap(kAllReduce, "lopsided");
    }
    for (int call = 0; call < 3; ++call) Checker(communicator).check({.count = 100000});
    EXPECT_EQ(communicator.status().schedule, "lopsided");
  });
}

TEST(Swap, ARefusedScheduleLeavesTheOldOneRunning) {
  run_job(kFourHosts, [](Communicator& communicator) {
    swap_and_run(communicator, "tree");
    const auto admit = [&](const Shape& shape) {
      return [&communicator, shape] { communicator.admit(Schedule::builtin("ring", kAllReduce, shape)); };
    };
    EXPECT_THAT(admit({.ranks = 5}), throws_error(ErrorCode::invalid_argument, "is for 5 ranks"));
    EXPECT_THAT(admit({.ranks = 4, .rails = 3}), throws_error(ErrorCode::invalid_argument, "uses rail 2"));
    EXPECT_THAT([&] { communicator.swap(kAllReduce, "rnig"); }, throws_error(ErrorCode::invalid_argument, "'rnig'"));
    Rule rule{.schedule = "ring"};
    for (char name = 'a'; name <= 'm'; ++name) rule.when.push_back({{name}});
    EXPECT_THAT([&] { communicator.set_rules({rule}); }, throws_error(ErrorCode::invalid_argument, "12 attributes"));
    for (int call = 0; call < 3; ++call) Checker(communicator).check({.count = 5000});
    EXPECT_EQ(communicator.status().schedule, "tree");
    EXPECT_EQ(communicator.status().migration_count, 1);
  });
}

TEST(Swap, IsRefusedWithAdaptationOff) {
  run_job({.ranks = 2, .options = {{"SHUNT_ADAPT", "off"}}}, [](Communicator& communicator) {
    EXPECT_THAT([&] { communicator.swap(kAllReduce, "ring"); }, throws_error(ErrorCode::invalid_usage, "SHUNT_ADAPT"));
  });
}

TEST(Swap, AScheduleWhoseRanksAddInDifferentOrdersRunsOnIntegersOnly) {
  run_job({.ranks = 3, .options = {{"SHUNT_LOG", "off"}}}, [](Communicator& communicator) {
    EXPECT_EQ(swap_and_run(communicator, "trivance_latency").schedule, "trivance_latency");
    Checker(communicator).check({.type = DataType::float32});
    EXPECT_NE(communicator.status().schedule, "trivance_latency");
  });
}

TEST(Rules, OnAttributesThatDifferSelectOneScheduleEverywhere) {
  run_job({.ranks = 5, .ranks_per_host = 2, .rails = 2}, [](Communicator& communicator) {
    communicator.set_rules({{.schedule = "direct", .when = {{.attribute = "skew", .at_least = 2}}},
                            {.schedule = "tree", .when = {{"skew", Condition::Over::min, -1, 0}}},
                            {.schedule = "ring"}});
    Checker checker(communicator);
    const std::array<std::pair<double, const char*>, 3> cases{{{2.5, "direct"}, {-0.5, "tree"}, {0.5, "ring"}}};
    for (int round = 0; round < 24; ++round) {
      const auto [outlier, expected] = cases[round % cases.size()];
      communicator.set_attribute("skew", communicator.rank() == round % 5 ? outlier : 1 + 0.1 * communicator.rank());
      checker.check_varied({.collective = kEvenCollectives[round % kEvenCollectives.size()], .count = 100});
      checker.check({.count = 3000});
      EXPECT_EQ(communicator.status().schedule, expected) << "round " << round;
    }
  });
}

// The first leaves shared memory full of credits, and the second's sends must not need their receivers.
TEST(Rules, CanAlternateManyLanesWithAnExchangeInPlace) {
  run_job({.ranks = 3}, [](Communicator& communicator) {
    communicator.admit(Schedule::builtin("ring", kAllReduce, {.ranks = 3, .rails = 16}));
    communicator.set_rules({{.schedule = "ring", .min_bytes = 1000}, {.schedule = "trivance_latency"}});
    std::vector<int> data(32768);
    for (int call = 0; call < 4000; ++call) {
      communicator.run(all_reduce(data.data(), data.data(), call % 2 == 0 ? data.size() : 16, DataType::int32));
    }
    EXPECT_EQ(communicator.status().schedule, "trivance_latency");
  });
}

std::uint64_t slices_of_all_reduces(JobShape shape, const std::string& mode) {
  shape.options["SHUNT_ADAPT"] = mode;
  std::atomic<std::uint64_t> slices = 0;
  run_job(shape, [&](Communicator& communicator) {
    communicator.set_attribute("skew", 1);
    for (const std::size_t count : {1, 1000, 1 << 16, 1 << 18, 1 << 18, 300001})
      Checker(communicator).check({.count = count});
    slices += communicator.status().slices_sent;
    EXPECT_EQ(communicator.status().stall_seconds.empty(), mode == "off");
  });
  return slices;
}

TEST(Telemetry, AddsNoMessageToAnAllReduce) {
  for (const JobShape& shape : {JobShape{.ranks = 2}, kFourHosts}) {
    EXPECT_EQ(slices_of_all_reduces(shape, "observe"), slices_of_all_reduces(shape, "off")) << shape;
  }
}

}  // namespace
}  // namespace shunt::testing
