#include "search/search.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "document/file.hpp"
#include "fabric/cluster.hpp"
#include "fabric/graph.hpp"
#include "fabric/trees.hpp"
#include "search/ranking.hpp"
#include "search/variation.hpp"
#include "shunt/error.hpp"

namespace shunt::search {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

auto is_refused_with(const char* cause) { return ThrowsMessage<Error>(HasSubstr(cause)); }

Problem make_problem(std::uint32_t gpus) {
  const workload::Job job{.name = "small", .layers = 2, .hidden = 4096, .heads = 4, .batch = 32};
  return {.space = {.gpus = gpus, .host = {4, 450}, .limits = {.of_switch = {16, 6400}}},
          .plan = workload::make_plan({.jobs = {job}}, gpus)};
}

constexpr Method kTiny{.candidates = 30, .population = 10, .finalists = 4};

struct Outcome {
  Result result;
  int new_generations = 0;
  int new_batches = 0;
};

Outcome run(const Problem& problem, const Method& method, unsigned threads = 1, const std::string& path = {}) {
  Peers alone;
  Team team(alone, threads);
  Search search(problem, method, team);
  std::optional<Checkpoint> checkpoint;
  if (!path.empty()) search.resume(&checkpoint.emplace(path, describe_settings(problem, method)));
  Outcome outcome;
  search.evolve([&](const Convergence&) { ++outcome.new_generations; });
  outcome.result = search.simulate([&](std::size_t, std::size_t) { ++outcome.new_batches; });
  return outcome;
}

std::vector<Space> awkward_spaces() {
  return {{.gpus = 64},
          {.gpus = 37, .host = {}, .limits = {{5, 6400}, {2, 200}}},
          {.gpus = 48, .host = {}, .limits = {{3, 6400}, {1, 200}}},
          {.gpus = 24, .host = {2, 100}, .fastest_port = 25, .limits = {{256, 150}, {8, 50}}},
          {.gpus = 45, .host = {3, 100}, .slowest_port = 12.5, .fastest_port = 400},
          {.gpus = 32, .max_cost = 70'000},
          {.gpus = 2, .host = {}}};
}

TEST(Repair, MakesEveryProductOfVariationFeasible) {
  constexpr std::uint64_t kSeed = 7;
  constexpr int kDesigns = 60;
  Random random(kSeed);
  for (const Space& space : awkward_spaces()) {
    SCOPED_TRACE(testing::Message() << "seed " << kSeed << ", " << space.gpus << " GPUs");
    const Repairer repairer(space);
    std::vector<fabric::Design> pool;
    std::set<std::string> different;
    while (pool.size() < kDesigns) {
      fabric::Design design = draw_design(space, random);
      if (pool.size() >= kDesigns / 3) {
        design = cross(random.pick(pool), pool.back(), random);
        mutate(design, space, random);
      }
      const Network network = repairer.connect(repairer.fit(design, random), random);
      SCOPED_TRACE(to_text(network.design));
      ASSERT_EQ(fabric::find_excess(network.design, space.limits), std::nullopt);
      ASSERT_LE(space.cost_of(network.design), space.max_cost.value_or(HUGE_VAL));
      ASSERT_TRUE(space.can_build(network.design));
      ASSERT_TRUE(network.fabric == fabric::make_fabric(network.design));
      ASSERT_NO_THROW(fabric::check_connected(network.fabric, {network.fabric, fabric::all_gpus(network.fabric)}));
      const Candidate candidate{network.design, {.dollars = 0.1, .pattern_seconds = {1.0 / 3}}};
      const Candidate read = parse_candidate(to_text(candidate), space);
      ASSERT_TRUE(read.design == candidate.design && read.figures == candidate.figures);
      different.insert(to_text(network.design));
      pool.push_back(network.design);
    }
    EXPECT_GT(different.size(), 5U) << "repair must not merely fall back on the barest network";
  }
}

TEST(Space, NamesTheConstraintThatBinds) {
  const std::vector<std::pair<Space, const char*>> cases{
      {{.gpus = 8}, "--gpus 8 binds"},
      {{.gpus = 16, .fastest_port = 20}, "--fastest-port 20 GB/s binds"},
      {{.gpus = 16, .limits = {.of_gpu = {0, 200}}}, "--gpu-ports 0 binds"},
      {{.gpus = 16, .limits = {.of_gpu = {8, 10}}}, "--gpu-rate 10 GB/s binds"},
      {{.gpus = 16, .limits = {.of_switch = {1, 6400}}}, "--switch-ports 1 binds"},
      {{.gpus = 16, .limits = {.of_switch = {64, 30}}}, "--switch-rate 30 GB/s binds"},
      {{.gpus = 16, .host = {}, .limits = {{2, 6400}, {8, 25}}}, "--switch-ports 2 and --gpu-rate 25 GB/s bind"},
      // A NIC of $900 for each GPU, and a cable of $700 for each two.
      {{.gpus = 16, .max_cost = 19'999}, "--max-cost 19999 binds: the barest network for 16 GPUs costs $20000"}};
  for (const auto& [space, cause] : cases) {
    EXPECT_THAT([&tried = space] { find_cheapest(tried); }, is_refused_with(cause));
  }
  EXPECT_NO_THROW(find_cheapest({.gpus = 16, .max_cost = 20'000}));
}

TEST(Pareto, KeepsTheUndominatedAndFindsTheKnee) {
  Front front;
  std::size_t name = 0;
  for (const Objectives& point : {Objectives{3, 3}, {1, 4}, {2, 2}, {2, 2}, {5, 2}, {4, 1}}) front.offer(name++, point);
  EXPECT_THAT(front.names(), ElementsAre(1, 2, 5));
  EXPECT_DOUBLE_EQ(jaccard_distance(front.names(), {0, 1, 2}), 0.5);
  const std::vector<Tradeoff> steps = find_staircase({{9, 1.9, 0}, {1, 9, 1}, {3, 2, 2}, {3, 5, 3}, {4, 2, 4}});
  EXPECT_EQ(steps.size(), 3U);
  EXPECT_EQ(find_knee(steps).name, 2U);
  EXPECT_DOUBLE_EQ(measure_hypervolume({{-1, -0.5, -1, -1}, {-0.5, -1, -1, -1}}), 0.75);
}

TEST(Pareto, RanksByFrontAndThenByRoomDespiteAConstantAxis) {
  EXPECT_THAT(rank_points({{9, 9, 7}, {1, 8, 7}, {0, 9, 7}, {5, 4, 7}, {9, 0, 7}}), ElementsAre(2, 4, 3, 1, 0));
}

TEST(Team, PassesOnAThreadsException) {
  Peers alone;
  Team team(alone, 3);
  const auto work = [](std::size_t index) {
    if (index == 5) throw Error(ErrorCode::internal, "the sixth");
    return std::string(index, 'x');
  };
  EXPECT_THAT(team.map(3, work), ElementsAre("", "x", "xx"));
  EXPECT_THAT([&] { team.map(9, work); }, is_refused_with("the sixth"));
}

TEST(Search, DependsOnTheSeedAndNotOnThreads) {
  const Problem problem = make_problem(16);
  const Result result = run(problem, kTiny).result;
  EXPECT_EQ(result.finalists.size(), kTiny.finalists);
  EXPECT_TRUE(run(problem, kTiny, 3).result == result);
  Method other = kTiny;
  other.seed = 2;
  EXPECT_FALSE(run(problem, other).result == result);
}

// ThreadSanitizer's build has no `shunt search`, so this gives the threads all that the command can.
TEST(Search, ThreadsShareAnExistingFabricAndEveryKindOfTraffic) {
  const workload::Job training{.name = "training",
                               .layers = 2,
                               .hidden = 4096,
                               .heads = 4,
                               .experts = 4,
                               .tensor_parallel = 2,
                               .pipeline_parallel = 2,
                               .batch = 32,
                               .placement = workload::Placement::scattered};
  const workload::Job inference{
      .name = "inference", .kind = workload::Kind::inference, .layers = 2, .hidden = 4096, .heads = 4};
  Problem problem = make_problem(16);
  problem.plan = workload::make_plan({.jobs = {training, inference}}, 16);
  problem.space.max_cost = 200'000;
  problem.existing.emplace(fabric::make_fabric(fabric::make_design(fabric::Tree{.hosts = 4, .ports = 8}, {4, 450})));
  for (const sim::Spreading spreading : {sim::Spreading::ecmp, sim::Spreading::spray}) {
    problem.routing.spreading = spreading;
    EXPECT_TRUE(run(problem, kTiny, 3).result == run(problem, kTiny).result) << name_of(spreading);
  }
}

TEST(Search, BeatsRandomSearchFromTheSameStart) {
  const Problem problem = make_problem(32);
  Method method{.candidates = 600, .population = 30, .finalists = 1};
  const Result evolved = run(problem, method).result;
  method.is_random = true;
  const Result drawn = run(problem, method).result;
  EXPECT_TRUE(evolved.history.front() == drawn.history.front());
  EXPECT_GT(evolved.history.back().hypervolume, drawn.history.back().hypervolume);
  EXPECT_GT(drawn.history.back().hypervolume, drawn.history.front().hypervolume);
}

TEST(Search, EndsWhenTheSpaceRunsOut) {
  Problem problem = make_problem(16);
  problem.space.max_cost = 20'000;
  const Result result = run(problem, {.candidates = 8, .population = 4}).result;
  ASSERT_EQ(result.front.size(), 1U);
  EXPECT_EQ(result.finalists[result.knee].figures.dollars, 20'000);
}

TEST(Search, GrowsAFabricWithTheFewestChanges) {
  Problem problem = make_problem(16);
  problem.existing.emplace(
      fabric::make_fabric({.host = {4, 450}, .layers = {{12}, {1}}, .joins = {{.rate_factor = 2}}}));
  const Result result = run(problem, {.candidates = 200, .population = 20, .finalists = 4}).result;
  EXPECT_EQ(result.finalists[result.front.front()].figures.changed_cables, 4);
}

TEST(Search, SetsTheExistingFabricOnTheFront) {
  Problem problem = make_problem(16);
  problem.existing.emplace(fabric::make_fabric(fabric::make_design(fabric::Tree{.hosts = 4, .ports = 8}, {4, 450})));
  const Result result = run(problem, kTiny).result;
  EXPECT_EQ(result.finalists[result.front.front()].name, "existing");
  EXPECT_EQ(result.finalists[result.front.front()].figures.changed_cables, 0);
}

TEST(Existing, KeepsTheCablesOfNicsBehindPcieSwitches) {
  const Existing existing(fabric::make_cluster(fabric::make_box("a100"), {.boxes = 2}));
  EXPECT_EQ(existing.host(), (fabric::Host{8, 300}));
  fabric::Design rails{.host = existing.host(), .layers = {{16}, {8}}, .joins = {{}}};
  EXPECT_EQ(existing.count_changes(fabric::make_fabric(rails)), 0U);
  rails.layers[0].nodes = 24;
  EXPECT_EQ(existing.count_changes(fabric::make_fabric(rails)), 8U);
}

class Resuming : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  Outcome resume_from(std::string_view bytes, const Method& method = kTiny) {
    document::write_file(path_, bytes);
    return run(problem_, method, 1, path_);
  }

  const Problem problem_ = make_problem(16);
  const std::string path_ = testing::TempDir() + "search_checkpoint_" + std::to_string(getpid());
};

TEST_F(Resuming, EqualsAnUnbrokenRunWhereverAKillCutsTheFile) {
  const Outcome unbroken = resume_from("");
  const std::string whole = document::read_file(path_);
  const std::size_t second_generation = whole.find("\ngeneration", whole.find("\ngeneration") + 1);
  const std::size_t stage_two = whole.find("\niteration");
  const std::vector<std::pair<std::size_t, int>> cuts{{9, 3},
                                                      {90, 3},
                                                      {second_generation, 3},
                                                      {second_generation + 1, 2},
                                                      {second_generation + 200, 2},
                                                      {stage_two + 1, 0},
                                                      {whole.size() - 30, 0},
                                                      {whole.size(), 0}};
  for (const auto& [size, generations_left] : cuts) {
    SCOPED_TRACE(size);
    const Outcome resumed = resume_from(whole.substr(0, size));
    EXPECT_TRUE(resumed.result == unbroken.result);
    EXPECT_EQ(resumed.new_generations, generations_left);
    EXPECT_EQ(resumed.new_batches, size == whole.size() ? 0 : size > stage_two + 1 ? 1 : unbroken.new_batches);
    EXPECT_EQ(document::read_file(path_), whole);
  }
  std::string damaged = whole;
  damaged[second_generation + 50] ^= 1;
  EXPECT_TRUE(resume_from(damaged).result == unbroken.result);
}

TEST_F(Resuming, TakesALargerOrSmallerBudget) {
  Method shorter = kTiny;
  shorter.candidates = 15;
  const Result first = resume_from("", shorter).result;
  const Outcome longer = run(problem_, kTiny, 1, path_);
  EXPECT_EQ(longer.new_generations, 1);
  EXPECT_TRUE(longer.result == run(problem_, kTiny).result);
  EXPECT_TRUE(run(problem_, shorter, 1, path_).result == first);
}

TEST_F(Resuming, RefusesOtherFilesAndLeavesThemAlone) {
  Method other = kTiny;
  other.seed = 5;
  {
    const Checkpoint open(path_, describe_settings(problem_, other));
    EXPECT_THAT([&] { run(problem_, other, 1, path_); }, is_refused_with("another search is using it"));
  }
  const std::string of_other_seed = document::read_file(path_);
  const std::vector<std::pair<std::string, const char*>> cases{
      {of_other_seed, "which has seed=5 where this has seed=1"},
      {of_other_seed.substr(0, of_other_seed.size() - 2), "its settings are damaged"},
      {"shunt search checkpoint 2\n", "format version 2"},
      {"my notes\n", "it is not a checkpoint"}};
  for (const auto& [bytes, cause] : cases) {
    document::write_file(path_, bytes);
    EXPECT_THAT([&] { run(problem_, kTiny, 1, path_); }, is_refused_with(cause));
    EXPECT_EQ(document::read_file(path_), bytes);
  }
}

TEST_F(Resuming, ReadsTheStoredSample) {
  constexpr Method kOfSample{.candidates = 8, .population = 4, .finalists = 2};
  const Outcome outcome = resume_from(document::read_file(SAMPLES_FOLDER "/checkpoint_version1"), kOfSample);
  EXPECT_EQ(outcome.new_generations, 0);
  EXPECT_EQ(outcome.result.designs_assessed, 8U);
  for (const Finalist& finalist : outcome.result.finalists) {
    EXPECT_EQ(finalist.figures.dollars, problem_.space.cost_of(finalist.design.value()));
  }
  EXPECT_EQ(outcome.result.finalists.front().seconds, 0.04691417738717868);
}

}  // namespace
}  // namespace shunt::search
