// The cost model against the simulator, and both against the links' loads. docs/simulator.md quotes these tolerances.
#include <algorithm>
#include <filesystem>

#include "fabric/graph.hpp"
#include "helpers.hpp"
#include "schedule/collective.hpp"
#include "schedule/cost.hpp"
#include "schedule/loads.hpp"

namespace shunt::sim {
namespace {

/// How far the prediction may lie from the simulated time, as a part of that.
struct Size {
  std::uint64_t bytes;
  double tolerance;
};

constexpr Size kSmall{64, 0.11};
constexpr Size kSmallOnMeshes{64, 0.21};
constexpr Size kOneRound{16 << 10, 0.25};
constexpr Size kFewRounds{256 << 10, 0.5};
constexpr Size kSomeRounds{4 * kMebibyte, 0.35};
constexpr Size kManyRounds{32 * kMebibyte, 0.1};
constexpr Size kLarge{1024 * kMebibyte, 0.05};

void expect_loads(const fabric::Fabric& fabric, const Call& call, const Report& report) {
  const schedule::Model& model = call.schedule->model();
  std::vector<double> loads(fabric.links().size());
  schedule::add_loads(model, fabric, loads);
  for (double& load : loads) load *= static_cast<double>(call.bytes) / schedule::task_of(model).bytes;
  for (std::size_t link = 0; link < loads.size(); ++link) {
    ASSERT_NEAR(report.links[link].bytes, loads[link], 1e-3 * static_cast<double>(call.bytes));
  }
  const double bound = schedule::find_bottleneck(fabric, loads).nanoseconds * 1e-9;
  EXPECT_GT(report.seconds, bound * 0.995);
  if (call.bytes >= kLarge.bytes) {
    EXPECT_LT(report.seconds, bound * (1 + kLarge.tolerance));
  }
}

void expect_agreement(const fabric::Fabric& fabric, Call call, const std::vector<Size>& sizes) {
  const schedule::Model& model = call.schedule->model();
  // The ranks that these do not fold in start a later step at once, in the way of the first. The model misses that.
  const bool folds = model.name == "recursive_doubling" || model.name == "trivance_latency";
  for (const Size& size : sizes) {
    const double leeway = folds && size.bytes < kFewRounds.bytes ? 2 : 1;
    SCOPED_TRACE(::testing::Message() << model.name << ' ' << name_of(model.collective) << " of " << size.bytes
                                      << " on " << fabric.name() << ", " << model.ranks << " ranks");
    call.bytes = size.bytes;
    const Report report = run(fabric, {call});
    EXPECT_NEAR(report.calls.front().predicted_seconds / report.seconds, 1, size.tolerance * leeway);
    if (size.bytes >= kManyRounds.bytes) expect_loads(fabric, call, report);
  }
}

void expect_agreement_of_builtins(const fabric::Fabric& fabric, const std::vector<Size>& sizes) {
  for (const Collective collective : schedule::kScheduledCollectives) {
    for (const std::string& algorithm : schedule::algorithms_for(collective)) {
      const Call call = builtin(algorithm, collective, fabric, 0);
      if (schedule::estimate_cost(call.schedule->model(), fabric).nanoseconds(0) == schedule::Cost::kNever) {
        EXPECT_ANY_THROW(run(fabric, {call}));
      } else {
        expect_agreement(fabric, call, sizes);
      }
    }
  }
}

std::vector<std::string> fabric_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(FABRICS_FOLDER)) {
    if (entry.path().extension() == ".json") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

TEST(Agreement, BuiltinsOnHosts) {
  for (const fabric::Fabric& fabric :
       {hosts(4, 1, {1.25, 1.25}), hosts(4, 4), hosts(6, 2, {1.25, 0.5}), hosts(7, 3), hosts(9)}) {
    expect_agreement_of_builtins(fabric, {kSmall, kOneRound, kFewRounds, kSomeRounds});
  }
  expect_agreement_of_builtins(hosts(5, 2, {1.25, 0.5}), {kManyRounds});
}

TEST(Agreement, SmallBuiltinsOnTheTestFabrics) {
  for (const char* name : {"a100_x1", "a100_x2_nic10", "dgx1_link0", "ring8_oneway", "torus_4x4"}) {
    expect_agreement_of_builtins(read_fabric(name), {kSmallOnMeshes});
  }
}

TEST(Agreement, LargeCallsReachTheLinkBoundOnFastLinks) {
  const fabric::Fabric fabric = read_fabric("a100_x1");
  expect_agreement(fabric, builtin("ring", Collective::all_gather, fabric, 0), {kLarge});
}

TEST(Agreement, SynthesisedSchedules) {
  for (const char* name : {"dgx1_link0", "zcube_2_3"}) {
    const fabric::Fabric fabric = read_fabric(name);
    for (const Collective collective : {Collective::all_reduce, Collective::all_to_all, Collective::reduce}) {
      const Call call = synthesised(fabric, {.collective = collective, .gpus = fabric::all_gpus(fabric)}, 0);
      expect_agreement(fabric, call, {kSmallOnMeshes, kFewRounds, kSomeRounds, kManyRounds});
    }
  }
}

TEST(LongAgreement, LargeBuiltinsOnHosts) {
  for (const fabric::Fabric& fabric : {hosts(8, 8), hosts(13), hosts(16, 4, {1.25, 1.25}), hosts(24, 8, {25, 25, 5})}) {
    expect_agreement_of_builtins(fabric, {kSmall, kLarge});
  }
}

TEST(LongAgreement, AllTestFabrics) {
  for (const std::string& name : fabric_names()) {
    SCOPED_TRACE(name);
    const fabric::Fabric fabric = read_fabric(name);
    expect_agreement_of_builtins(fabric, {kSmallOnMeshes});
    for (const char* algorithm : {"ring", "tree"}) {
      const Call call = builtin(algorithm, Collective::all_reduce, fabric, 0);
      if (schedule::estimate_cost(call.schedule->model(), fabric).nanoseconds(0) == schedule::Cost::kNever) continue;
      expect_agreement(fabric, call, {kLarge});
    }
    const schedule::Task task{.collective = Collective::all_gather, .gpus = fabric::all_gpus(fabric)};
    expect_agreement(fabric, synthesised(fabric, task, 0), {kSmallOnMeshes, kLarge});
  }
}

}  // namespace
}  // namespace shunt::sim
