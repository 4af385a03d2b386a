#include <gtest/gtest.h>

#include <map>

#include "fabric/cluster.hpp"
#include "fabric/distances.hpp"
#include "fabric/rates.hpp"
#include "support/lattices.hpp"
#include "support/throws.hpp"

namespace shunt::fabric {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::Pair;

auto rejects(const std::string& cause) { return testing::throws_error(ErrorCode::invalid_argument, cause); }

Distances distances_in(const Fabric& fabric) { return measure_distances(Graph(fabric, all_gpus(fabric))); }

std::string kind_of(const Node& node) { return node.name.substr(0, node.name.find_last_not_of("0123456789") + 1); }

std::map<std::string, int> count_kinds(const Fabric& fabric) {
  std::map<std::string, int> counts;
  for (const Node& node : fabric.nodes()) ++counts[kind_of(node)];
  return counts;
}

double rate_between(const Fabric& fabric, const std::string& from, const std::string& to_kind) {
  double sum = 0;
  for (const Link& link : fabric.links()) {
    if (fabric.nodes()[link.from].name == from && kind_of(fabric.nodes()[link.to]) == to_kind) sum += link.gbytes_per_s;
  }
  return sum;
}

TEST(Rates, TakeUnits) {
  for (const char* word : {"25", " 25 ", "2.5e1", "25GB/s", "25 GBps", "200Gbit/s", "200gbit", "200Gbps", "200 Gb/sec",
                           "200000mbit", "25000MB", "0.2Tbit", "25gbytes/s"}) {
    EXPECT_DOUBLE_EQ(parse_rate(word), 25) << word;
  }
  EXPECT_DOUBLE_EQ(parse_rate("1GiB/s"), 1.073741824);
  EXPECT_EQ(parse_rate("0mbit"), 0);
  for (const char* word : {"", "fast", "400G", "-1", "nan", "inf", "1e30", "1bit", "1,5", "GB/s", "10%", "1Gi"}) {
    EXPECT_THAT([&] { parse_rate(word); }, rejects(word));
  }
}

TEST(ZCube, IsBuiltToItsCountsAndPorts) {
  const std::vector<std::pair<ZCube, std::vector<std::size_t>>> cases{
      {{.n = 5, .k = 1}, {5}},
      {{.n = 2, .k = 3}, {4, 6, 4}},
      {{.n = 3, .k = 4}, {6, 9, 9, 6}},
      {{.n = 6, .k = 3, .is_partial = true}, {12, 18, 12}}};
  for (const auto& [cube, ports] : cases) {
    const Fabric fabric = make_zcube(cube);
    const Graph graph(fabric, all_gpus(fabric));
    const Hardware hardware = count_hardware(make_design(cube));
    EXPECT_EQ(hardware.switches, graph.vertices() - graph.gpus());
    EXPECT_EQ(hardware.cables(), fabric.links().size() / 2);
    for (std::uint32_t vertex = graph.gpus(); vertex < graph.vertices(); ++vertex) {
      const std::string& name = fabric.nodes()[graph.node_of(vertex)].name;
      EXPECT_EQ(graph.leaving(vertex).size(), ports.at(name[2] - '0')) << name;
    }
  }
}

TEST(ZCube, HasThePublishedPathLengths) {
  const std::vector<std::tuple<ZCube, std::uint32_t, double>> cases{
      {{.n = 64, .k = 2}, 2, 2.96923},
      {{.n = 128, .k = 2}, 2, 2.98450},
      {{.n = 16, .k = 3}, 3, 3.80975},
      {{.n = 16, .k = 3, .is_partial = true}, 4, 4.75092}};
  for (const auto& [cube, switches_crossed, mean] : cases) {
    const Distances distances = distances_in(make_zcube(cube));
    EXPECT_EQ(distances.diameter, switches_crossed + 1);
    EXPECT_NEAR(distances.mean, mean, 5e-6);
  }
}

TEST(Cluster, AFatTreeHasThePublishedShape) {
  const Fabric fabric = make_cluster(make_box("gpu"), {.boxes = 16384, .network = Network::fat_tree, .ports = 128});
  EXPECT_THAT(count_kinds(fabric),
              ElementsAre(Pair("core", 128), Pair("gpu", 16384), Pair("leaf", 256), Pair("spine", 256)));
  EXPECT_NEAR(distances_in(fabric).mean, 5.49240, 5e-6);
  EXPECT_DOUBLE_EQ(rate_between(fabric, "spine0", "core"), 64 * 50);
  EXPECT_DOUBLE_EQ(rate_between(fabric, "core0", "spine"), 128 * 50);
}

TEST(Cluster, PodsHaveALeafForEachRail) {
  const Fabric fabric = make_cluster(
      make_box("a100"), {.boxes = 6, .network = Network::rail_optimised, .leaf_nics = 4, .oversubscription = 2});
  EXPECT_EQ(count_kinds(fabric)["leaf"], 16);
  EXPECT_EQ(fabric.links()[fabric.find_link(8 * 3 + 5, fabric.node_named("leaf5")).value()].rail, 5U);
  EXPECT_EQ(fabric.links()[fabric.find_link(8 * 4 + 5, fabric.node_named("leaf13")).value()].rail, 5U);
  EXPECT_DOUBLE_EQ(rate_between(fabric, "leaf0", "spine"), 4 * 25 / 2.0);
  EXPECT_DOUBLE_EQ(rate_between(fabric, "leaf8", "spine"), 2 * 25 / 2.0);
}

TEST(Cluster, TreesOfEverySizeAreConnectedWithinTheirPorts) {
  for (int boxes = 1; boxes <= 54; ++boxes) {
    const Fabric fabric = make_cluster(make_box("gpu"), {.boxes = boxes, .network = Network::fat_tree, .ports = 6});
    EXPECT_NO_THROW(check_connected(fabric, Graph(fabric, all_gpus(fabric)))) << boxes;
    std::vector<double> rates(fabric.nodes().size());
    for (const Link& link : fabric.links()) rates[link.from] += link.gbytes_per_s;
    EXPECT_THAT(rates, ::testing::Each(::testing::Le(6 * 50 + 1e-9))) << boxes;
  }
  const Cluster too_many{.boxes = 55, .network = Network::fat_tree, .ports = 6};
  EXPECT_THAT([&] { make_cluster(make_box("gpu"), too_many); }, rejects("--ports"));
}

TEST(Torus, ShortDimensionsHaveNoSecondCable) {
  const Fabric fabric = make_torus({.sizes = {4, 1, 2}});
  EXPECT_EQ(fabric.links().size(), 8U * 3);
  EXPECT_THAT(fabric.links(), ::testing::Each(::testing::Field(&Link::gbytes_per_s, 50)));
}

TEST(Distances, AreSampledBeyondTheirWork) {
  const Fabric ring = make_torus({.sizes = {1001}});
  const Graph graph(ring, all_gpus(ring));
  EXPECT_THAT(measure_distances(graph), FieldsAre(500, 250.5, 1001, 1));
  EXPECT_THAT(measure_distances(graph, 1), FieldsAre(500, 250.5, 64, 1));
  EXPECT_THAT(distances_in(make_torus({.sizes = {1}})), FieldsAre(0, 0, 1, 1));
}

}  // namespace
}  // namespace shunt::fabric
