// Routing, iterations and scores, against closed forms.
#include <map>
#include <set>

#include "fabric/cluster.hpp"
#include "fabric/distances.hpp"
#include "fabric/trees.hpp"
#include "helpers.hpp"
#include "sim/multipath.hpp"
#include "support/lattices.hpp"
#include "support/throws.hpp"
#include "workload/cut_bound.hpp"
#include "workload/format.hpp"
#include "workload/iteration.hpp"
#include "workload/scores.hpp"

namespace shunt::workload {
namespace {

using fabric::Fabric;
using sim::Spreading;
using sim::within;
using ::testing::ElementsAre;
using Parts = std::map<std::string, double>;

constexpr fabric::Host kBox{8, 450};

auto is_refused(const std::string& cause) { return testing::throws_error(ErrorCode::invalid_argument, cause); }

/// Links of 1 GB/s.
Fabric leaves_and_spines(int leaves, int gpus_per_leaf, int spines, double latency_us = 0) {
  Fabric fabric;
  for (int gpu = 0; gpu < leaves * gpus_per_leaf; ++gpu) fabric.add_gpu("gpu" + std::to_string(gpu));
  const std::uint32_t first_spine = fabric.nodes().size();
  for (int spine = 0; spine < spines; ++spine) fabric.add_switch("spine" + std::to_string(spine));
  for (int index = 0; index < leaves; ++index) {
    const std::uint32_t leaf = fabric.add_switch("leaf" + std::to_string(index));
    for (int gpu = 0; gpu < gpus_per_leaf; ++gpu)
      fabric.add_cable({fabric.gpus()[index * gpus_per_leaf + gpu], leaf, 1, latency_us});
    for (int spine = 0; spine < spines; ++spine) fabric.add_cable({leaf, first_spine + spine, 1, latency_us});
  }
  return fabric;
}

Fabric rails(int boxes) { return fabric::make_cluster(fabric::make_box("h100"), {.boxes = boxes}); }

Fabric without(const Fabric& fabric, const std::string& links) {
  return sim::at_start(fabric, sim::parse_faults("0:" + links + "=0", fabric));
}

Parts parts_of(const Fabric& fabric, std::uint32_t from, std::uint32_t to, Spreading spreading = Spreading::ecmp) {
  sim::Multipath multipath(fabric, {spreading});
  Parts parts;
  for (const auto [link, part] : multipath.route(from, to)) parts[fabric.describe_link(link)] += part;
  return parts;
}

Job small_job(std::uint32_t tensor, std::uint32_t pipeline, std::uint32_t data, std::uint32_t micro_batches) {
  return {.name = "small",
          .layers = 12,
          .hidden = 1000,
          .heads = 8,
          .vocabulary = 1000,
          .sequence = 1000,
          .tensor_parallel = tensor,
          .pipeline_parallel = pipeline,
          .data_parallel = data,
          .batch = data * micro_batches};
}

constexpr double kSmallGradientBytes = 2 * (12 * 12e6 + 1e6);
constexpr double kSmallActivationBytes = 2e6;
/// Of a sequence's forward pass through the whole model at 1 TFLOP/s.
constexpr double kSmallForwardSeconds = 1000 * (12 * (24e6 + 4e6) + 2e6) / 1e12;

Plan plan_for(const Fabric& fabric, std::vector<Job> jobs) {
  return make_plan({.gpu_tflops = 1, .jobs = std::move(jobs)}, fabric.gpus().size());
}

JobTimes run_job(const Fabric& fabric, const Job& job, const sim::RoutingOptions& routing = {}) {
  return simulate_iteration(fabric, plan_for(fabric, {job}), routing).jobs.front();
}

TEST(Multipath, PairsAZCubesPortsCrosswiseAndPrefersNvlink) {
  const Fabric cube = fabric::make_zcube({4, 2}, {2, 450});
  EXPECT_EQ(parts_of(cube, 1, 9), (Parts{{"gpu1 -> sw0_0", 0.5},
                                         {"sw0_0 -> sw1_1", 0.5},
                                         {"sw1_1 -> gpu9", 0.5},
                                         {"gpu1 -> sw1_1", 0.5},
                                         {"sw1_1 -> sw0_2", 0.5},
                                         {"sw0_2 -> gpu9", 0.5}}));
  EXPECT_EQ(parts_of(cube, 0, 1), (Parts{{"gpu0 -> nvswitch0", 1}, {"nvswitch0 -> gpu1", 1}}));
}

TEST(Multipath, ChangesRailsOverTheSendersNvlink) {
  EXPECT_EQ(parts_of(rails(2), 0, 11),
            (Parts{{"gpu0 -> nvswitch0", 1}, {"nvswitch0 -> gpu3", 1}, {"gpu3 -> rail3", 1}, {"rail3 -> gpu11", 1}}));
  // Here the spines join the rails too, by a longer way.
  const Fabric tree =
      fabric::make_fabric(fabric::make_design(fabric::Tree{fabric::Tree::Shape::rail_optimised, 8, 16}, kBox));
  EXPECT_TRUE(parts_of(tree, 0, 11).contains("nvswitch0 -> gpu3"));
}

TEST(Multipath, UsesEveryRailThatRanksShare) {
  const Parts parts = parts_of(sim::hosts(4, 2, {1, 1}), 0, 2);
  EXPECT_EQ(parts.at("host0 -> rail0"), 0.5);
  EXPECT_EQ(parts.at("rail1 -> host1"), 0.5);
}

TEST(Multipath, PassesThroughGpusOnlyWhereItMust) {
  const Fabric torus = fabric::make_torus({{4, 4}});
  EXPECT_EQ(parts_of(torus, 0, 5),
            (Parts{{"gpu0 -> gpu1", 0.5}, {"gpu1 -> gpu5", 0.5}, {"gpu0 -> gpu4", 0.5}, {"gpu4 -> gpu5", 0.5}}));
  const Fabric cube = fabric::make_fabric(fabric::make_design(fabric::BCube{4, 2}));
  EXPECT_EQ(parts_of(cube, 0, 1), (Parts{{"gpu0 -> sw0_0", 1}, {"sw0_0 -> gpu1", 1}}));
  EXPECT_EQ(parts_of(cube, 0, 5).at("sw0_0 -> gpu1"), 0.5);
}

TEST(Multipath, EveryRouteIsAFlowOfOneOverLiveLinks) {
  const std::vector<Fabric> fabrics{without(fabric::make_zcube({3, 3}), "sw1_2"),
                                    without(rails(3), "rail2"),
                                    without(fabric::make_torus({{3, 4}}, {2}), "gpu0,gpu1"),
                                    sim::read_fabric("mi250_x2_nic0"),
                                    sim::read_fabric("ring8_oneway"),
                                    sim::read_fabric("a100_x4_rail_nic0"),
                                    sim::hosts(6, 2, {1, 2})};
  for (const Fabric& fabric : fabrics) {
    for (const Spreading spreading : {Spreading::ecmp, Spreading::spray}) {
      sim::Multipath multipath(fabric, {spreading});
      const std::uint32_t gpus = fabric.gpus().size();
      for (std::uint32_t pair = 0; pair < gpus * gpus; ++pair) {
        if (pair / gpus == pair % gpus) continue;
        std::vector<double> balance(fabric.nodes().size());
        balance[fabric.gpus()[pair / gpus]] = 1;
        balance[fabric.gpus()[pair % gpus]] = -1;
        for (const auto [link, part] : multipath.route(pair / gpus, pair % gpus)) {
          ASSERT_GT(fabric.links()[link].gbytes_per_s, 0);
          balance[fabric.links()[link].from] -= part;
          balance[fabric.links()[link].to] += part;
        }
        const auto [least, most] = std::ranges::minmax(balance);
        ASSERT_LT(most - least, 1e-5) << fabric.name() << ", pair " << pair;
      }
    }
  }
}

TEST(Multipath, TakesSchedulesAroundADeadSwitch) {
  const Fabric fabric = leaves_and_spines(2, 2, 2);
  const std::vector<sim::Call> calls{sim::builtin("ring", Collective::all_reduce, fabric, 16 * sim::kMebibyte)};
  const sim::Report report = sim::simulate(
      fabric, calls,
      {.faults = sim::parse_faults("0:spine0=0", fabric), .routing = sim::RoutingOptions{Spreading::spray}});
  EXPECT_THAT(report.seconds, within(0.01, 1.5 * 16 * sim::kMebibyte / 1e9));
}

TEST(Iteration, RingsTakeTheirClosedForm) {
  const Fabric fabric = leaves_and_spines(1, 4, 0, 50);
  const auto ring = [](double bytes) { return 6 * (100e-6 + bytes / 4 / 1e9); };
  const JobTimes data = run_job(fabric, small_job(1, 1, 4, 2));
  EXPECT_THAT(data.data, within(1e-6, ring(kSmallGradientBytes)));
  EXPECT_THAT(data.seconds, within(1e-6, 2 * 3 * kSmallForwardSeconds + ring(kSmallGradientBytes)));
  EXPECT_THAT(run_job(fabric, small_job(4, 1, 1, 1)).tensor, within(1e-6, 4 * 12 * ring(kSmallActivationBytes)));
}

TEST(Iteration, ThePipelineHasItsBubble) {
  Fabric fabric = leaves_and_spines(1, 4, 0);
  const double pass = 3 * kSmallForwardSeconds / 4;
  EXPECT_THAT(run_job(fabric, small_job(1, 4, 1, 1)).seconds, within(1e-6, 4 * pass + 6 * kSmallActivationBytes / 1e9));
  for (std::uint32_t link = 0; link < fabric.links().size(); ++link) fabric.set_rate(link, 1e9);
  for (const auto& [micro_batches, interleave] : {std::pair(2, 1), {9, 1}, {4, 3}, {8, 3}}) {
    Job job = small_job(1, 4, 1, micro_batches);
    job.interleave = interleave;
    const JobTimes times = run_job(fabric, job);
    EXPECT_THAT(times.seconds, within(1e-6, (micro_batches + 3.0 / interleave) * pass));
    EXPECT_THAT(times.bubble, within(1e-6, 3.0 / interleave * pass));
  }
}

TEST(Iteration, EcmpCollidesWhereSprayingDoesNot) {
  // Two rings each cross between the leaves, over two spines.
  const Fabric fabric = leaves_and_spines(2, 2, 2);
  const Job job = small_job(2, 1, 2, 1);
  const double alone = kSmallGradientBytes / 2 / 1e9;
  std::set<long> percentages;
  for (std::uint64_t seed = 0; seed < 32; ++seed) {
    percentages.insert(std::lround(100 * run_job(fabric, job, {Spreading::ecmp, seed}).data / alone));
  }
  EXPECT_THAT(percentages, ElementsAre(100, 200));
  EXPECT_THAT(run_job(fabric, job, {Spreading::spray}).data, within(1e-6, alone));
  EXPECT_THAT(run_job(without(fabric, "spine0"), job, {Spreading::spray}).data, within(1e-6, 2 * alone));
}

TEST(Iteration, ADeadRailsTrafficGoesToItsNeighbours) {
  Job job = small_job(8, 1, 2, 1);
  job.hidden = 32000;
  const double healthy = run_job(rails(2), job).data;
  EXPECT_THAT(run_job(without(rails(2), "rail0"), job).data, within(1e-3, 2 * healthy));
  // Equal rates for the ring that takes seven rails, and for each of those rails' own.
  EXPECT_THAT(run_job(without(rails(2), "rail0"), job, {Spreading::spray}).data, within(1e-3, healthy * 8 / 7));
  EXPECT_THAT([&] { run_job(without(rails(2), "gpu9"), job); },
              is_refused("gpu8 cannot reach gpu9: the fabric is disconnected"));
}

TEST(Iteration, ExpertsExchangeTheirTokens) {
  Job job = small_job(1, 1, 4, 1);
  job.experts = 8;
  job.experts_per_token = 2;
  job.expert_parallel = 2;
  const JobTimes times = run_job(leaves_and_spines(1, 4, 0), job);
  EXPECT_THAT(times.expert, within(1e-6, 4 * 12 * 2 * kSmallActivationBytes / 2 / 1e9));
  EXPECT_THAT(times.data, within(1e-6, (1.5 * 2 * (12 * 4e6 + 1e6) + 2 * 12 * 4 * 8e6) / 1e9));
}

TEST(Iteration, CachesFollowTheirPrefill) {
  Job job = small_job(1, 0, 0, 0);
  job.kind = Kind::inference;
  job.batch = 6;
  job.kv_heads = 8;
  const JobTimes times = run_job(leaves_and_spines(1, 4, 0), job);
  EXPECT_THAT(times.compute, within(1e-6, 3 * kSmallForwardSeconds));
  EXPECT_THAT(times.cache, within(1e-6, 2 * 12 * kSmallActivationBytes / 1e9));
}

TEST(Iteration, TenantsShareLinks) {
  const Fabric fabric = leaves_and_spines(2, 2, 1);
  std::vector<Job> jobs(2, small_job(1, 1, 2, 1));
  EXPECT_THAT(simulate_iteration(fabric, plan_for(fabric, jobs)).jobs[1].data, within(1e-6, kSmallGradientBytes / 1e9));
  jobs[1].gpu_list = {0, 2};
  EXPECT_THAT(simulate_iteration(fabric, plan_for(fabric, jobs)).jobs[0].data,
              within(1e-6, 2 * kSmallGradientBytes / 1e9));
}

TEST(Plan, EveryExampleFitsAnyCountOnDisjointGpus) {
  for (const std::string& name : example_names()) {
    for (const std::uint32_t gpus : {16, 17, 18, 24, 50, 100, 256, 1000, 1021}) {
      std::set<std::uint32_t> used;
      std::size_t ranks = 0;
      for (const PlannedJob& planned : make_plan(load(name), gpus).jobs) {
        used.insert(planned.gpus.begin(), planned.gpus.end());
        ranks += planned.job.gpus;
      }
      EXPECT_EQ(used.size(), ranks) << name << " on " << gpus;
      EXPECT_GT(ranks + 16, gpus);
    }
  }
  const auto [job, sizes, gpus] = make_plan(load("gpt3"), 16384).jobs.front();
  EXPECT_THAT((std::array{job.tensor_parallel, job.pipeline_parallel, job.data_parallel, job.batch}),
              ElementsAre(8, 8, 256, 6144));
  EXPECT_THAT(sizes.parameters, within(0.01, 175e9));
}

TEST(WorkloadFormat, ReadsVersion1) {
  const Plan plan =
      make_plan(load(SAMPLES_FOLDER "/workload_version1.json", [](auto& remark) { FAIL() << remark; }), 32);
  EXPECT_EQ(plan.gpu_tflops, 400.5);
  EXPECT_EQ(plan.jobs[0].sizes.forward_passes, 12);
  // The second team of the first stage comes after the whole first pipeline.
  EXPECT_LT(plan.jobs[0].gpus[8], plan.jobs[0].gpus[4]);
  EXPECT_THAT(plan.jobs[1].gpus, ElementsAre(3, 2, 1, 0));
  EXPECT_EQ(plan.jobs[1].sizes.parameters, 4 * (2 * 1024 * (1024 + 256) + 8 * 2 * 1024 * 2048) + 1024 * 32000);
  EXPECT_EQ(plan.jobs[2].job.data_parallel, 2);
  for (const JobTimes& times : simulate_iteration(rails(4), plan).jobs) {
    EXPECT_THAT(times.compute + times.tensor + times.expert + times.bubble + times.pipeline + times.data + times.cache,
                within(1e-9, times.seconds));
  }
}

TEST(WorkloadFormat, RefusesWhatIsWrongOrDoesNotFit) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("layers": 0)", R"(file: line 2: "layers" must be at least 1)"},
      {R"("hidden": 4000000000)", "past the limit of 16777216"},
      {R"("kind": "tuning")", "the choices are training, inference"},
      {R"("experts_per_token": 2)", R"("experts_per_token" is 2, but "experts" is 1)"},
      {R"("gpus": 65)", "needs 65 GPUs, but there are 64"},
      {R"("tensor_parallel": 3)", "tensor_parallel 3 takes a multiple of 3 GPUs, but the job has 64"},
      {R"("tensor_parallel": 64)", "tensor_parallel is 64, which does not divide the 96 heads"},
      {R"("pipeline_parallel": 64)", "does not divide the 96 layers"},
      {R"("data_parallel": 4, "batch": 6)", "is 4, which does not divide the 6 sequences"},
      {R"("interleave": 2, "batch": 9)", "does not divide the 9 micro-batches"},
      {R"("experts": 6, "expert_parallel": 3)", "does not divide the 8 GPUs of a stage"},
      {R"("batch": 16000000)", "the workload is too large"},
      {R"("gpu_list": [1, 1])", "GPU 1, which is taken already"},
      {R"("gpu_list": [64])", "GPU 64, but the last is 63"},
      {R"("kind": "inference", "prefill_gpus": 64)", "leaves none of the 64 to decode"},
  };
  for (const auto& [fields, cause] : cases) {
    const std::string text = "{\"jobs\": [\n{\"like\": \"gpt3\", " + fields + "}]}";
    EXPECT_THAT([&] { make_plan(decode(text, "file"), 64); }, is_refused(cause));
  }
  EXPECT_THAT([] { decode("{}", "file"); }, is_refused("it has no \"jobs\""));
  EXPECT_THAT([] { decode(R"({"jobs": [{}]})", "file"); }, is_refused("a job needs \"layers\""));
  EXPECT_THAT([] { decode(R"({"jobs": [{"like": "tenants"}]})", "file"); }, is_refused("are gpt3, moe, inference"));
  EXPECT_THAT([] { decode(R"({"gpu_tflops": 0, "jobs": [{"like": "moe"}]})", "file"); }, is_refused("gpu_tflops"));
  EXPECT_THROW(decode(R"({"version": 2, "jobs": [{"like": "moe"}]})", "file"), Error);
  EXPECT_THAT([] { score(rails(2), make_plan(load("gpt3"), 8)); }, is_refused("planned for 8 GPUs"));
}

TEST(Scores, PatternsTakeTheirBusiestLinksTime) {
  const Fabric fabric = leaves_and_spines(1, 4, 0);
  const Plan plan = plan_for(fabric, {small_job(1, 2, 2, 4)});
  const Scores scores = score(fabric, plan).value();
  const double data = kSmallGradientBytes / 2 / 1e9;
  const double pipeline = 4 * kSmallActivationBytes / 1e9;
  using ::testing::FieldsAre;
  EXPECT_THAT(scores.patterns,
              ElementsAre(FieldsAre("data", within(1e-6, data)), FieldsAre("pipeline", within(1e-6, pipeline)),
                          FieldsAre("data+pipeline", within(1e-6, data + pipeline))));
  EXPECT_THAT(scores.estimated_seconds, within(0.01, simulate_iteration(fabric, plan).seconds));
  EXPECT_FALSE(score(without(fabric, "leaf0->gpu3"), plan));
}

TEST(Scores, TheBoundFindsTheTightestOfItsCuts) {
  const auto bound = [](const Fabric& fabric) { return all_gather_cut_bound(fabric, sim::hosts_of_nodes(fabric)); };
  EXPECT_DOUBLE_EQ(bound(fabric::make_zcube({4, 2})), 50.0 * 16 / 15);
  EXPECT_DOUBLE_EQ(bound(rails(16)), 400.0 * 128 / 120);
  const Fabric tree = leaves_and_spines(4, 4, 1);
  EXPECT_DOUBLE_EQ(bound(tree), 16.0 / 15);
  EXPECT_DOUBLE_EQ(bound(sim::at_start(tree, sim::parse_faults("0:leaf2,spine0=50%", tree))), 0.5 * 16 / 12);
}

TEST(Scores, SwitchLossIsTheMeanOverEachLostSwitch) {
  const auto graph_of = [](const Fabric& fabric) { return fabric::Graph(fabric, fabric::all_gpus(fabric)); };
  const auto loss = [&](const Fabric& fabric) {
    return lose_each_switch(graph_of(fabric), sim::hosts_of_nodes(fabric));
  };
  const Fabric cube = fabric::make_zcube({4, 2}, {2, 450});
  const auto mean_without = [&](const char* name) {
    return fabric::measure_distances(graph_of(without(cube, name))).mean;
  };
  EXPECT_EQ(loss(cube).switches_tried, 8);
  EXPECT_THAT(loss(cube).mean_path_length, within(1e-9, (mean_without("sw0_0") + mean_without("sw1_0")) / 2));
  EXPECT_EQ(loss(cube).cut_part, 0);
  // Each of two leaves leaves 2 of the 12 pairs, and each of two spines all.
  EXPECT_THAT(loss(leaves_and_spines(2, 2, 2)).cut_part, within(1e-9, 10.0 / 12 / 2));
}

}  // namespace
}  // namespace shunt::workload
