#include "fabric/design.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "fabric/cabling.hpp"
#include "fabric/catalogue.hpp"
#include "fabric/cluster.hpp"
#include "fabric/design_format.hpp"
#include "fabric/distances.hpp"
#include "fabric/hosts.hpp"
#include "fabric/rewiring.hpp"
#include "fabric/trees.hpp"
#include "support/lattices.hpp"
#include "support/seed.hpp"
#include "support/throws.hpp"

namespace shunt::fabric {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Optional;
using ::testing::Pair;

constexpr Host kEightGpus{8, 450};

auto is_refused_for(const std::string& cause) { return testing::throws_error(ErrorCode::invalid_argument, cause); }

Distances network_distances(const Fabric& fabric) {
  return measure_distances(Graph(network_of(fabric), all_gpus(fabric)));
}

std::map<double, std::uint64_t> cables_by_gbits(const Fabric& fabric) {
  std::map<double, std::uint64_t> counts;
  for (const Bundle& bundle : list_bundles(fabric)) counts[8 * bundle.gbytes_per_s] += bundle.cables;
  return counts;
}

/// The switches of each layer, and the ports of each switch.
std::vector<std::pair<std::uint32_t, std::uint64_t>> switch_layers(const Design& design) {
  const std::vector<Usage> usage = measure_usage(design);
  std::vector<std::pair<std::uint32_t, std::uint64_t>> layers;
  for (std::size_t layer = 1; layer < usage.size(); ++layer) {
    layers.emplace_back(design.layers[layer].nodes, usage[layer].ports);
  }
  return layers;
}

auto wiring_by_name(const Fabric& fabric) {
  std::map<std::string, std::tuple<double, double, std::uint32_t>> links;
  for (std::uint32_t index = 0; index < fabric.links().size(); ++index) {
    const Link& link = fabric.links()[index];
    links[fabric.describe_link(index)] = {link.gbytes_per_s, link.latency_us, link.cables};
  }
  return links;
}

void expect_closed_forms_hold(const Design& design, const Fabric& fabric) {
  const Hardware built = count_hardware(fabric);
  EXPECT_THAT(count_hardware(design), FieldsAre(built.switches, built.switch_ports, built.nic_ports,
                                                built.switch_gbytes_per_s, built.nic_gbytes_per_s));
  const std::vector<std::uint64_t> ports = count_ports(fabric);
  std::vector<double> rates(ports.size());
  for (const Bundle& bundle : list_bundles(fabric)) {
    for (const std::uint32_t end : {bundle.first, bundle.second}) rates[end] += bundle.cables * bundle.gbytes_per_s;
  }
  const std::vector<Usage> usage = measure_usage(design);
  for (std::size_t layer = 0, first = 0; layer < usage.size(); first += design.layers[layer++].nodes) {
    const std::size_t nodes = design.layers[layer].nodes;
    EXPECT_EQ(usage[layer].ports, std::ranges::max(std::span(ports).subspan(first, nodes))) << layer;
    EXPECT_EQ(usage[layer].gbytes_per_s, std::ranges::max(std::span(rates).subspan(first, nodes))) << layer;
  }
}

struct Published {
  Design design;
  std::vector<std::pair<std::uint32_t, std::uint64_t>> layers;
  std::map<double, std::uint64_t> cables;
  std::uint32_t switches_crossed;
  double mean_path_length = 0;  ///< 0 where none is published.
  double joined = 1;
};

void expect_as_published(const Published& published) {
  SCOPED_TRACE(published.design.name);
  const Fabric fabric = make_fabric(published.design);
  EXPECT_EQ(switch_layers(published.design), published.layers);
  EXPECT_EQ(cables_by_gbits(fabric), published.cables);
  expect_closed_forms_hold(published.design, fabric);
  // All GPUs are alike, so the first 64 sources give the figures of all.
  const Distances distances = measure_distances(Graph(network_of(fabric), all_gpus(fabric)), 0);
  EXPECT_EQ(distances.diameter, published.switches_crossed + 1);
  EXPECT_DOUBLE_EQ(distances.joined, published.joined);
  if (published.mean_path_length > 0) {
    EXPECT_NEAR(distances.mean, published.mean_path_length, 5e-6);
  }
}

Design tree_of_16384(Tree::Shape shape) { return make_design(Tree{shape, 2048}, kEightGpus); }

TEST(Published, ZCubes) {
  expect_as_published({make_design(ZCube{2, 3}), {{4, 4}, {4, 6}, {4, 4}}, {{200, 40}}, 3});
  expect_as_published({make_design(ZCube{4, 2}), {{4, 8}, {4, 8}}, {{200, 48}}, 2});
  expect_as_published({make_design(ZCube{128, 2}, kEightGpus), {{128, 256}, {128, 256}}, {{200, 49152}}, 2, 2.98450});
}

TEST(Published, TheRailOptimisedFatTree) {
  expect_as_published(
      {tree_of_16384(Tree::Shape::rail_optimised), {{256, 128}, {256, 128}, {128, 128}}, {{400, 49152}}, 5, 5.49240});
}

TEST(Published, RailOnly) {
  expect_as_published(
      {tree_of_16384(Tree::Shape::rail_only), {{8 * 32, 128}, {8 * 16, 128}}, {{400, 32768}}, 3, 0, 2047.0 / 16383});
}

TEST(Published, Hpn) {
  expect_as_published(
      {tree_of_16384(Tree::Shape::hpn), {{256, 192}, {128, 128}}, {{200, 32768}, {400, 16384}}, 3, 3.98450});
}

TEST(Published, APartialZCubeTooLargeToBuild) {
  const Design design = make_design(ZCube{84, 3, true});
  EXPECT_EQ(design.layers[0].nodes, 592704U);
  EXPECT_THAT(switch_layers(design), ElementsAre(Pair(7056, 168), Pair(7056, 252), Pair(3528, 168)));
  EXPECT_EQ(count_hardware(design).cables(), 2370816U);
  EXPECT_THAT([&] { make_fabric(design); }, is_refused_for("past the limit"));
}

TEST(Design, TreesAreThoseOfClusters) {
  for (const auto& [hosts, ports] : {std::pair{4, 8}, {8, 8}, {16, 8}, {16, 16}, {64, 16}}) {
    for (const bool by_rail : {false, true}) {
      const Tree tree{by_rail ? Tree::Shape::rail_optimised : Tree::Shape::fat_tree, hosts, ports};
      const Cluster cluster{hosts, by_rail ? Network::rail_optimised : Network::fat_tree, false, ports};
      EXPECT_EQ(wiring_by_name(make_fabric(make_design(tree, kEightGpus))),
                wiring_by_name(make_cluster(make_box("h100"), cluster)))
          << hosts << " hosts, " << ports << " ports";
    }
  }
}

TEST(Design, HpnHasTwoPlanesAndRailOnlyOneForEachRail) {
  for (const auto& [shape, planes] : {std::pair{Tree::Shape::hpn, 2U}, {Tree::Shape::rail_only, 8U}}) {
    const Design design = make_design(Tree{shape, 32, 16}, kEightGpus);
    const Fabric fabric = make_fabric(design);
    const std::uint32_t first_leaf = fabric.node_named("leaf0");
    const std::uint32_t first_spine = fabric.node_named("spine0");
    for (const Bundle& bundle : list_bundles(fabric)) {
      if (bundle.first < first_leaf) {
        EXPECT_EQ((bundle.second - first_leaf) / (planes == 2 ? 2 : 1) % 8, bundle.first % 8);
      } else {
        EXPECT_EQ((bundle.second - first_spine) / (design.layers[2].nodes / planes),
                  (bundle.first - first_leaf) % planes);
      }
    }
  }
}

TEST(Design, APartialZCubePairsNeighbouringSwitches) {
  const Fabric fabric = make_zcube({4, 3, true});
  for (int lower = 0; lower < 16; ++lower) {
    for (int core = 0; core < 8; ++core) {
      const auto link = fabric.find_link(fabric.node_named("sw1_" + std::to_string(lower)),
                                         fabric.node_named("sw2_" + std::to_string(core)));
      EXPECT_EQ(link.has_value(), lower % 4 / 2 == core / 4);
    }
  }
}

TEST(Design, BCubeAndHyperXChangeOneDigitAHop) {
  const Design cube = make_design(BCube{3, 3});
  EXPECT_THAT(switch_layers(cube), ElementsAre(Pair(9, 3), Pair(9, 3), Pair(9, 3)));
  EXPECT_THAT(network_distances(make_fabric(cube)), FieldsAre(6, (6 * 2 + 12 * 4 + 8 * 6) / 26.0, 27, 1));
  const Design grid = make_design(HyperX{{4, 5}, 2});
  EXPECT_THAT(switch_layers(grid), ElementsAre(Pair(20, 2 + 3 + 4)));
  EXPECT_THAT(network_distances(make_fabric(grid)), FieldsAre(4, (2 + 14 * 3 + 24 * 4) / 39.0, 40, 1));
}

TEST(Design, ADragonflyJoinsEveryTwoGroupsWithinItsPorts) {
  for (std::uint32_t groups = 2; groups <= 13; ++groups) {
    for (std::uint32_t switches = 1; switches <= 4; ++switches) {
      const std::uint32_t ports = (groups - 2) / switches + 1;
      const Design design = make_design(Dragonfly(groups, switches, 1));
      const Fabric fabric = make_fabric(design);
      const std::size_t gpus = fabric.gpus().size();
      std::set<std::pair<std::size_t, std::size_t>> joined;
      std::uint32_t local_cables = 0;
      for (const Bundle& bundle : list_bundles(fabric)) {
        if (bundle.first < gpus) continue;
        const std::pair ends((bundle.first - gpus) / switches, (bundle.second - gpus) / switches);
        ends.first == ends.second ? ++local_cables : joined.insert(ends).second;
      }
      EXPECT_EQ(joined.size(), groups * (groups - 1) / 2) << design.name;
      EXPECT_EQ(local_cables, groups * switches * (switches - 1) / 2) << design.name;
      EXPECT_LE(measure_usage(design)[1].ports, switches + ports) << design.name;
    }
  }
}

Design random_design(std::mt19937_64& random) {
  const auto pick = [&](std::uint32_t least, std::uint32_t most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  const auto divisor = [&](std::uint32_t number) {
    std::uint32_t guess = pick(1, number);
    while (number % guess != 0) --guess;
    return guess;
  };
  Design design;
  design.layers.resize(pick(1, 4));
  for (Layer& layer : design.layers) {
    layer = {pick(1, 6) * pick(1, 4), "", {}, pick(1, 4), pick(0, 5) == 0, pick(0, 5) == 0};
    layer.dimensions.resize(pick(0, 3));
    std::uint32_t rest = layer.nodes;
    for (Dimension& dimension : layer.dimensions) {
      dimension = {divisor(rest), pick(0, 3), std::vector<Formula>(layer.dimensions.size())};
      rest /= dimension.size;
      for (Formula& formula : dimension.neighbour) {
        formula = {pick(0, 3), std::vector<std::uint32_t>(layer.dimensions.size()), pick(0, 3)};
        for (std::uint32_t& coefficient : formula.coefficients) coefficient = pick(0, 3);
      }
    }
  }
  for (std::uint32_t upper = 1; upper < design.layers.size(); ++upper) {
    for (std::uint32_t lower = 0; lower < upper; ++lower) {
      design.joins.push_back({lower, upper, pick(0, 4) > 0 ? divisor(design.layers[lower].nodes) : 0,
                              divisor(design.layers[upper].nodes), pick(0, 7), pick(1, 4), pick(0, 1) == 0});
    }
  }
  design.host.gpus = divisor(design.layers[0].nodes);
  design.host.nvlink_gbytes_per_s = design.host.gpus > 1 ? pick(0, 1) * 300 : 0;
  return design;
}

TEST(Design, RandomOnesAreBuiltAsCountedAndSurviveTheirFiles) {
  std::mt19937_64 random(testing::test_seed());
  Fabric previous = make_zcube({});
  for (int trial = 0; trial < 300 && !HasFailure(); ++trial) {
    const Design design = random_design(random);
    const std::string text = to_json(design);
    SCOPED_TRACE(text);
    EXPECT_EQ(decode_design(text, "design"), design);
    const Fabric fabric = make_fabric(design);
    expect_closed_forms_hold(design, fabric);
    EXPECT_EQ(decode(to_json(fabric), "fabric"), fabric);
    const std::uint64_t cables = count_hardware(design).cables();
    EXPECT_EQ(std::ranges::count(to_cabling_list(fabric), '\n'), cables + 1);
    EXPECT_THAT(compare_cabling(fabric, fabric), FieldsAre(cables, 0, 0));
    EXPECT_LE(compare_cabling(previous, fabric).kept, std::min(cables, count_hardware(previous).cables()));
    previous = fabric;
  }
}

TEST(Design, BadOnesAreRefusedWithTheCause) {
  const std::vector<std::pair<void (*)(Design&), std::string>> cases{
      {[](Design& design) { design.layers.clear(); }, "no \"layers\""},
      {[](Design& design) { design.layers[1].nodes = 0; }, "layer 1: \"nodes\" must be from 1"},
      {[](Design& design) { design.layers[0].name = "leaf"; }, "is the GPUs"},
      {[](Design& design) { design.layers[1].name = "nvswitch"; }, "inside a host"},
      {[](Design& design) { design.layers[1].name = "tier1"; }, "digit"},
      {[](Design& design) { design.layers[1].name = "sw1_"; }, "named \"sw1_\" too"},
      {[](Design& design) { design.layers[1].dimensions = {make_ring({3}, 0, 1)}; }, "does not divide its 4"},
      {[](Design& design) {
         design.layers[1].dimensions = {make_ring({2, 2}, 0, 1)};
       },
       "needs 1 formulas"},
      {[](Design& design) { design.layers[1].dimensions = {make_ring({4}, 0, UINT32_MAX)}; }, "past the limit"},
      {[](Design& design) { design.joins[0].lower_blocks = 3; }, "join 0: 3 blocks do not divide"},
      {[](Design& design) { design.joins[1].upper = 3; }, "number of layers"},
      {[](Design& design) { design.joins[1].upper = 1; }, "same layers"},
      {[](Design& design) { design.joins[2].rate_factor = 0; }, "rate_factor"},
      {[](Design& design) { design.host.gpus = 0; }, "do not fill"},
      {[](Design& design) { design.host.nvlink_gbytes_per_s = 300; }, "at least 2 GPUs"},
      {[](Design& design) { design.unit_gbytes_per_s = 0; }, "above 0"}};
  for (const auto& [spoil, cause] : cases) {
    Design design = make_design(ZCube{4, 2});
    spoil(design);
    EXPECT_THAT([&] { make_fabric(design); }, is_refused_for(cause));
  }
}

TEST(Design, FilesOfVersion1AreRead) {
  const Design design = read_design(TESTS_FOLDER "/fabric/samples/design_version1.json");
  EXPECT_EQ(design, (Design{"sample",
                            {2, 300},
                            12.5,
                            {{8}, {4, "leaf", {make_ring({4}, 0, 1)}, 4, true, true}, {2}},
                            {{0, 1, 4, 4}, {1, 2, 2, 2, 3, 2, true}}}));
  EXPECT_EQ(read_prices(TESTS_FOLDER "/fabric/samples/prices_version1.json"), (Prices{1000, 0.5, 10, 2, 0, 1.5}));
  EXPECT_THAT([] { decode_design(R"({"version": 2})", "file"); },
              testing::throws_error(ErrorCode::unsupported, "version"));
  EXPECT_THAT([] { decode_prices(R"({"per_cable": -1})", "file"); }, is_refused_for("per_cable"));
  EXPECT_THAT([] { decode_prices("{}", "file"); }, is_refused_for("none of the prices"));
}

std::vector<std::string> checked_names(std::uint32_t gpus, const Host& host, const Limits& limits = {}) {
  std::vector<std::string> names;
  for (const Design& design : list_named_designs(gpus, host, limits)) {
    const Fabric fabric = make_fabric(design);
    EXPECT_EQ(fabric.gpus().size(), gpus) << design.name;
    EXPECT_EQ(design.unit_gbytes_per_s, 25) << design.name;
    EXPECT_EQ(find_excess(design, limits), std::nullopt) << design.name;
    EXPECT_NO_THROW(check_connected(fabric, Graph(fabric, all_gpus(fabric)))) << design.name;
    names.push_back(design.name);
  }
  return names;
}

TEST(Catalogue, ListsWhatFits) {
  using ::testing::Contains;
  EXPECT_THAT(checked_names(256, kEightGpus),
              ElementsAre("zcube_16_2", "bcube_16_2", "zcube_4_4", "bcube_4_4", "fat_tree_256", "rail_optimised_256",
                          "rail_only_256", "hpn_256", "torus_8x8x4", "hyperx_8x8_4", "dragonfly_8_8_4"));
  EXPECT_THAT(checked_names(1024, kEightGpus), Contains("zcube_32_2"));
  EXPECT_THAT(checked_names(512, kEightGpus), ::testing::IsSupersetOf({"zcube_32x16", "zcube_8_3_partial"}));
  EXPECT_THAT(checked_names(256, {}, {.of_switch = {16, 6400}, .of_gpu = {1, 50}}), Contains("fat_tree_256"));
  EXPECT_THAT(checked_names(256, {}, {.of_gpu = {8, 10}}), ::testing::IsEmpty());
  for (std::uint32_t gpus = 2; gpus <= 40; ++gpus) EXPECT_FALSE(checked_names(gpus, {}, {{8, 400}}).empty()) << gpus;
}

TEST(Catalogue, NamesTheLimitThatBinds) {
  const Design cube = make_design(ZCube{16, 2});
  EXPECT_THAT(find_excess(cube, {.of_switch = {31, 6400}}), Optional(HasSubstr("layer 1 needs 32 ports")));
  EXPECT_THAT(find_excess(cube, {.of_gpu = {2, 25}}), Optional(HasSubstr("a GPU needs 50 GB/s")));
}

TEST(Cabling, LeavesOutWhatIsInsideHosts) {
  EXPECT_THAT(count_hardware(make_cluster(make_box("dgx1"), {})), FieldsAre(0, 0, 0, 0, 0));
  EXPECT_THAT(count_hardware(make_cluster(make_box("h100"), {.boxes = 2})), FieldsAre(8, 16, 16, 800, 800));
  EXPECT_THAT(count_hardware(make_hosts({.host_of = {0, 0, 1, 1}, .rails = {10}})), FieldsAre(1, 2, 2, 20, 20));
  EXPECT_EQ(count_hardware(make_torus({.sizes = {8}}, {4, 300})).cables(), 8U);
}

TEST(Cabling, ListsEachCableWithItsPorts) {
  Fabric fabric;
  const std::uint32_t gpu = fabric.add_gpu("a");
  const std::uint32_t hub = fabric.add_switch("rack 1, \"top\"");
  fabric.add_cable({gpu, hub, 25});
  fabric.add_cable({.from = gpu, .to = hub, .gbytes_per_s = 25, .cables = 1});
  fabric.add_link({hub, fabric.add_gpu("b"), 12.5});
  EXPECT_EQ(to_cabling_list(fabric), R"(cable,a,a_port,b,b_port,gbits_per_s
0,a,0,"rack 1, ""top""",0,200
1,a,1,"rack 1, ""top""",1,200
2,"rack 1, ""top""",2,b,0,100
)");
}

TEST(Cost, FollowsThePrices) {
  const Bill bill = make_bill(count_hardware(make_zcube({4, 2}, kEightGpus)), {1000, 0.5, 10, 2, 7, 1.5});
  EXPECT_THAT(bill, FieldsAre(8 * (1000 + 8 * 200 * 0.5), 48 * (10 + 200 * 2), 32 * (7 + 200 * 1.5)));
}

TEST(Rewiring, CountsCablesWhateverTheSwitchesAreNamed) {
  const Fabric cube = make_zcube({4, 2});
  Design other = make_design(ZCube{4, 2});
  std::swap(other.joins[0].upper, other.joins[1].upper);
  EXPECT_THAT(compare_cabling(cube, make_fabric(other)), FieldsAre(48, 0, 0));
  other.joins[2].links = 8;
  EXPECT_THAT(compare_cabling(cube, make_fabric(other)), FieldsAre(48, 0, 16));
  other.joins[0].rate_factor = 2;
  EXPECT_THAT(compare_cabling(cube, make_fabric(other)), FieldsAre(32, 16, 32));
  EXPECT_THAT(compare_cabling(cube, make_fabric(make_design(BCube{4, 2}))), FieldsAre(32, 16, 0));
  const Box box = make_box("h100");
  EXPECT_THAT(compare_cabling(make_cluster(box, {.boxes = 2}), make_cluster(box, {.boxes = 3})), FieldsAre(16, 0, 8));
}

}  // namespace
}  // namespace shunt::fabric
