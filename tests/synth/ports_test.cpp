// Schedules for fabrics whose GPUs have several ports and no rails.
#include "schedule/ports.hpp"

#include "helpers.hpp"
#include "support/lattices.hpp"

namespace shunt::synth {
namespace {

using schedule::with_ports_as_rails;

Fabric without_switch(Fabric fabric, const std::string& name) {
  const std::uint32_t node = fabric.node_named(name);
  for (std::uint32_t link = 0; link < fabric.links().size(); ++link) {
    if (fabric.links()[link].from == node || fabric.links()[link].to == node) fabric.set_rate(link, 0);
  }
  return fabric;
}

/// A job knows only each transfer's ends and rail. Those alone must load each link as the certificate's routes do.
void expect_routes_of_a_job(const Solved& solved, const Fabric& fabric) {
  EXPECT_FALSE(solved.result.ignores_ports);
  EXPECT_EQ(solved.model().certificate.value().fabric, fabric);
  EXPECT_GE(solved.of_bound(), 0.99);
  Model running = solved.model();
  running.certificate.reset();
  std::vector<double> planned(fabric.links().size());
  std::vector<double> taken(fabric.links().size());
  schedule::add_loads(solved.model(), fabric, planned);
  schedule::add_loads(running, with_ports_as_rails(fabric).value(), taken);
  EXPECT_EQ(planned, taken);
}

TEST(Ports, AreAZCubesLevelsWhateverElseAGpuHas) {
  const Fabric cube = fabric::make_zcube({.n = 2, .k = 3}, {2, 300});
  const Fabric labelled = with_ports_as_rails(without_switch(cube, "sw1_0")).value();
  for (const fabric::Link& link : labelled.links()) {
    const auto [low, high] = std::minmax(link.from, link.to);
    const std::string& far = cube.nodes()[high].name;
    const bool is_port = low < cube.gpus().size() && far.starts_with("sw");
    EXPECT_EQ(link.rail, is_port ? std::optional<std::uint32_t>(far[2] - '0') : std::nullopt) << far;
  }
}

TEST(Ports, AreNoRailsWhereAJobCouldNotUseThemSo) {
  for (const char* name : {"a100_x1", "a100_x4", "a100_x4_rail", "torus_3x3x3"})
    EXPECT_FALSE(with_ports_as_rails(reference(name))) << name;
  EXPECT_FALSE(with_ports_as_rails(fabric::make_zcube({.n = 4}, {.gpus = 2})));
  Fabric uneven = fabric::make_zcube({.n = 4});
  EXPECT_FALSE(with_ports_as_rails(with_ports_as_rails(uneven).value()));
  uneven.add_cable({0, uneven.node_named("sw0_3"), 25});
  EXPECT_FALSE(with_ports_as_rails(uneven));
}

TEST(Ports, AZCubesScheduleTakesTheRoutesThatItPlans) {
  for (const auto& [n, k] : {std::pair{4, 2}, {3, 2}, {2, 3}}) {
    const Fabric cube = fabric::make_zcube({.n = n, .k = k});
    for (const Collective collective : {all_reduce, all_gather, reduce_scatter}) {
      SCOPED_TRACE(fmt::format("{} on {}", name_of(collective), cube.name()));
      expect_routes_of_a_job(Solved(cube, collective), cube);
    }
  }
}

TEST(Ports, SoDoesOneForAZCubeThatHasLostASwitch) {
  const Fabric cube = fabric::make_zcube({.n = 4});
  const Solved healthy(cube, all_reduce);
  EXPECT_EQ(Solved(cube, all_reduce, {.start = {&healthy.model()}}).result.part_changed, 0);
  const Fabric damaged = without_switch(cube, "sw1_2");
  expect_routes_of_a_job(Solved(damaged, all_reduce), damaged);
  expect_routes_of_a_job(Solved(damaged, all_reduce, {.start = {&healthy.model()}}), damaged);
}

TEST(Ports, AreIgnoredWhereTheOptimumMustChangeThem) {
  const Solved solved(fabric::make_zcube({.n = 4}), all_to_all);
  EXPECT_GE(solved.of_bound(), 0.99);
  EXPECT_TRUE(solved.result.ignores_ports);
}

TEST(Ports, OnlySlowOnesGetSmallRoundsWhenNoSizeIsGiven) {
  EXPECT_EQ(Solved(fabric::make_zcube({.n = 4}), all_reduce).model().part_bytes, 0);
  const Solved slow(fabric::make_zcube({.n = 4, .gbytes_per_s = 0.02}), all_reduce);
  const double round_ns = 16.0 * slow.model().part_bytes * slow.nanoseconds;
  EXPECT_NEAR(round_ns, 25e6, 1e6);
}

}  // namespace
}  // namespace shunt::synth
