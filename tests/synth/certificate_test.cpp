#include <filesystem>

#include "fabric/colouring.hpp"
#include "fabric/hosts.hpp"
#include "helpers.hpp"
#include "schedule/format.hpp"
#include "schedule/routing.hpp"
#include "synth/solution.hpp"

namespace shunt::synth {
namespace {

/// Tries every choice of parents.
double cheapest_by_force(const fabric::Arborescences& trees, std::uint32_t gpus, std::uint32_t root) {
  double least = fabric::kNever;
  for (std::uint32_t code = 0; code < std::pow(gpus, gpus - 1); ++code) {
    Tree tree(gpus, {root});
    double cost = 0;
    for (std::uint32_t gpu = 0, rest = code; gpu < gpus; ++gpu) {
      if (gpu == root) continue;
      tree[gpu].parent = std::exchange(rest, rest / gpus) % gpus;
      cost += trees.paths_from(tree[gpu].parent).cost_to(gpu);
    }
    TreeShape shape;
    shape.measure(tree, root);
    if (shape.spans()) least = std::min(least, cost);
  }
  return least;
}

TEST(Arborescences, AreTheCheapestTrees) {
  Random random;
  for (int trial = 0; trial < 60; ++trial) {
    const std::uint32_t gpus = 2 + random.below(4);
    const Fabric fabric = irregular(random, gpus, random.below(3), true);
    std::vector<double> costs(fabric.links().size());
    for (double& cost : costs) cost = random.below(trial % 2 == 0 ? 3 : 100);
    const fabric::Arborescences trees(fabric::Graph(fabric, fabric::all_gpus(fabric)), costs);
    for (std::uint32_t root = 0; root < gpus; ++root) {
      double cost = 0;
      for (std::uint32_t gpu = 0; const std::uint32_t parent : trees.parents(root))
        cost += trees.paths_from(parent).cost_to(gpu++);
      EXPECT_EQ(trees.cost(root), cheapest_by_force(trees, gpus, root)) << trial;
      EXPECT_EQ(cost, trees.cost(root)) << trial;
    }
  }
}

TEST(Certificate, NoPricesProveMoreThanIsTrue) {
  Random random;
  for (const Collective collective : kSynthesised) {
    const Solved solved(reference("dgx1_link0"), collective, {.effort = {.gap = 0}});
    for (int trial = 0; trial < 50; ++trial) {
      schedule::Certificate forged = solved.model().certificate.value();
      for (double& price : forged.prices) price = random.one_in(8) ? random.below(100) / 1e4 : price;
      EXPECT_LE(schedule::least_nanoseconds(forged), solved.nanoseconds * (1 + 1e-7));
    }
  }
}

TEST(Certificate, PricesAtTheEndsOfTheRangeProveNoMore) {
  const Solved solved(reference("dgx1_link0"), broadcast, {.effort = {.gap = 0}});
  for (const double scale : {5e-324, 1e-320, 1e100}) {
    schedule::Certificate forged = solved.model().certificate.value();
    for (double& price : forged.prices) price = price > 0 ? scale : 0;
    EXPECT_LE(schedule::least_nanoseconds(forged), solved.nanoseconds * (1 + 1e-7)) << scale;
  }
}

TEST(Certificate, ItsRoutesMustBeOnTheTransfersRailsAndCountInTheHash) {
  const Fabric fabric = fabric::make_hosts({{0, 0, 1, 1}, {1, 2}});
  const Model model = Solved(fabric, all_gather).model();
  Model on_one_rail = model;
  on_one_rail.vts.front() = schedule::on_rail(model.vts.front(), 0);
  EXPECT_THAT(error_of([&] {
                nanoseconds_of({&on_one_rail, 1}, fabric);
              }),
              HasSubstr("is on rail 0, but its route takes"));
  Model rerouted = model;
  std::ranges::reverse(rerouted.certificate.value().routes);
  EXPECT_NE(schedule::Verified::make(rerouted)->hash(), schedule::Verified::make(model)->hash());
}

TEST(Certificate, AScheduleThatWasChangedIsRatedAsItNowIs) {
  const Fabric fabric = reference("dgx1_link0");
  const Solved solved(fabric, all_reduce);
  Model changed = solved.model();
  changed.vts.front().flows.front().share *= 100;
  EXPECT_GT(nanoseconds_of({&changed, 1}, fabric), 1.5 * solved.nanoseconds);
}

TEST(Certificate, OneThatDoesNotFitIsRefused) {
  const Model model = Solved(reference("a100_x2"), all_gather).model();
  const auto refusal = [&](auto damage) {
    Model damaged = model;
    damage(damaged.certificate.value());
    return error_of([&] {
      schedule::Verified::make(damaged);
      nanoseconds_of({&damaged, 1}, damaged.certificate.value().fabric);
    });
  };
  using schedule::Certificate;
  EXPECT_THAT(refusal([](Certificate& own) { own.prices.pop_back(); }), HasSubstr("a price for each link"));
  EXPECT_THAT(refusal([](Certificate& own) { own.prices[0] = -1; }), HasSubstr("prices must be"));
  EXPECT_THAT(refusal([](Certificate& own) { own.prices[0] = NAN; }), HasSubstr("prices must be"));
  EXPECT_THAT(refusal([](Certificate& own) { own.task = 1; }), HasSubstr("no task 1"));
  EXPECT_THAT(refusal([](Certificate& own) { own.tasks[0].collective = all_reduce; }),
              HasSubstr("its task is all_reduce"));
  EXPECT_THAT(refusal([](Certificate& own) { own.tasks[0].gpus[1] = 0; }), HasSubstr("listed twice"));
  EXPECT_THAT(refusal([](Certificate& own) { own.routes.pop_back(); }), HasSubstr("it has no route"));
  EXPECT_THAT(refusal([](Certificate& own) { own.routes[0] = {0}; }), HasSubstr("is no switch"));
  EXPECT_THAT(refusal([](Certificate& own) { own.routes[0] = {}; }), HasSubstr("have no link"));
  EXPECT_THAT(refusal([](Certificate& own) { own.images.pop_back(); }), HasSubstr("for each rotation"));
  EXPECT_THAT(refusal([](Certificate& own) { own.images[0][0] = own.images[0][1]; }), HasSubstr("each node once"));
}

TEST(Certificate, SurvivesBothFormsAndColumns) {
  const Fabric fabric = fabric::make_hosts({schedule::packed(136, 1).host_of, {1, 2}});
  Task skewed{all_to_all, 1e6, {4, 2}, 0, {0, 1.5, 3, 0}};
  const Solved solved(fabric, {on_all(fabric, all_gather), skewed}, {.effort = {.gap = 0.5}});
  EXPECT_THAT(schedule::to_json(solved.model()), HasSubstr("\"columns\""));
  for (const Model& model : solved.result.schedules) {
    EXPECT_TRUE(schedule::decode(schedule::to_binary(model), "binary") == model);
    EXPECT_TRUE(schedule::decode(schedule::to_json(model), "json") == model);
  }
}

TEST(Certificate, OpensBothFormsOfVersionOne) {
  const Model model = schedule::load(SOURCE_FOLDER "/tests/schedule/samples/certified1.json")->model();
  EXPECT_TRUE(schedule::read_file(SOURCE_FOLDER "/tests/schedule/samples/certified1.pb") == model);
  EXPECT_NEAR(1 / nanoseconds_of({&model, 1}, model.certificate.value().fabric), 6, 1e-4);
  EXPECT_NEAR(1 / schedule::least_nanoseconds(model.certificate.value()), 6, 1e-4);
}

TEST(Wiring, IgnoresNamesRatesAndOrderButNotLinksOrRails) {
  const Fabric fabric = fabric::make_hosts({{0, 0, 1, 1}, {1, 1}});
  Fabric renamed;
  for (const std::uint32_t gpu : fabric.gpus()) renamed.add_gpu(fmt::format("rank{}", gpu));
  for (int index = 0; index < 4; ++index) renamed.add_switch(fmt::format("switch{}", index));
  const auto mirrored = [](std::uint32_t node) { return node < 4 ? node : 11 - node; };
  for (const fabric::Link& link : fabric.links())
    renamed.add_link({mirrored(link.from), mirrored(link.to), 7, 0, link.rail});
  EXPECT_EQ(fabric::hash_wiring(renamed), fabric::hash_wiring(fabric));
  for (const Fabric& other : {degraded(fabric, "host1", "rail1", 0), fabric::make_hosts({{0, 1, 0, 1}, {1, 1}}),
                              fabric::make_hosts({{0, 0, 1, 1}, {1}})}) {
    EXPECT_NE(fabric::hash_wiring(other), fabric::hash_wiring(fabric));
  }
}

TEST(ShippedSchedules, AreCorrectNearTheOptimumAndHaveAVtForEachRail) {
  int count = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(SOURCE_FOLDER "/schedules")) {
    if (file.path().extension() != ".pb") continue;
    const Model model = schedule::load(file.path())->model();
    const Fabric fabric = fabric::read_file(file.path().parent_path() / "fabric.json");
    EXPECT_TRUE(model.certificate.value().fabric == fabric) << file;
    // Two boxes are bound by their own links, and a VT for each rail costs those a further hop.
    const std::string machine = file.path().parent_path().filename();
    const bool has_two_boxes = machine == "a100_16" || machine == "h100_16" || machine == "mi250_32";
    EXPECT_GE(schedule::least_nanoseconds(model.certificate.value()) / nanoseconds_of({&model, 1}, fabric),
              has_two_boxes ? 0.96 : 0.99)
        << file;
    EXPECT_EQ(model.vts.size(), fabric::count_rails(fabric)) << file;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace shunt::synth
