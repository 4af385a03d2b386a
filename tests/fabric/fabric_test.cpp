#include <gtest/gtest.h>

#include <limits>

#include "fabric/format.hpp"
#include "fabric/hosts.hpp"
#include "fabric/message.hpp"
#include "fabric/router.hpp"
#include "support/throws.hpp"

namespace shunt::fabric {
namespace {

using ::testing::ElementsAre;

auto refuses(const std::string& cause) { return testing::throws_error(ErrorCode::invalid_argument, cause); }

Fabric two_gpus() {
  Fabric fabric;
  fabric.add_gpu("a");
  fabric.add_gpu("b");
  return fabric;
}

void check_all_connected(const Fabric& fabric) { check_connected(fabric, Graph(fabric, all_gpus(fabric))); }

std::vector<std::string> route(const Fabric& fabric, std::uint32_t from, std::uint32_t to, std::uint32_t rail,
                               Router::Anchor anchor = Router::Anchor::sender) {
  std::vector<std::uint32_t> links;
  Router(fabric).route(from, to, rail, links, anchor);
  std::vector<std::string> nodes;
  nodes.reserve(links.size());
  for (const std::uint32_t link : links) nodes.push_back(fabric.nodes()[fabric.links()[link].to].name);
  return nodes;
}

TEST(Fabric, ParallelLinksAddUp) {
  Fabric fabric = two_gpus();
  fabric.add_link({0, 1, 10, 3});
  fabric.add_cable({0, 1, 5, 2});
  EXPECT_THAT(fabric.links(), ElementsAre(Link{0, 1, 15, 3}, Link{1, 0, 5, 2}));
  EXPECT_THAT([&] { fabric.add_link({0, 1, 5, 2, 1}); }, refuses("different rails"));
}

TEST(Fabric, RefusesBadPartsAndStaysAsItWas) {
  Fabric fabric = two_gpus();
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<std::pair<Link, std::string>> cases{{{0, 2, 1}, "no node"},     {{0, 0, 1}, "itself"},
                                                        {{0, 1, -1}, "rate"},       {{0, 1, nan}, "rate"},
                                                        {{0, 1, 1, -1}, "latency"}, {{0, 1, 1, 1, kMaxRails}, "rails"}};
  for (const auto& entry : cases) EXPECT_THAT([&] { fabric.add_link(entry.first); }, refuses(entry.second));
  EXPECT_THAT([&] { fabric.add_switch("a"); }, refuses("two nodes"));
  EXPECT_THAT([&] { fabric.add_switch(""); }, refuses("name"));
  EXPECT_THAT([&] { fabric.add_switch("a\nb"); }, refuses("printable"));
  EXPECT_THAT([&] { fabric.add_switch(std::string(kMaxNameBytes + 1, 'x')); }, refuses("limit"));
  EXPECT_THAT([&] { return fabric.node_named("A"); }, refuses("but there is \"a\""));
  EXPECT_EQ(fabric, two_gpus());
}

TEST(FabricFormat, ReadsVersion1AndWritesWhatItReads) {
  Fabric expected("sample");
  expected.add_gpu("left", "first");
  expected.add_switch("hub");
  expected.add_gpu("right");
  for (const Link& link : {Link{0, 1, 12.5, 2.5, 0}, Link{1, 2, 25, 1, 0}, Link{2, 0, 50}, Link{0, 2, 0}}) {
    expected.add_link(link);
  }
  EXPECT_EQ(read_file(TESTS_FOLDER "/fabric/samples/version1.json"), expected);
  EXPECT_THAT(expected.gpus(), ElementsAre(0, 2));
  expected.set_rate(0, 1.0 / 3);
  EXPECT_EQ(decode(to_json(expected), "text"), expected);
}

TEST(FabricFormat, ErrorsGiveFileLineAndCause) {
  const std::string nodes = R"({"nodes": [{"name": "a", "kind": "gpu"}, {"name": "b", "kind": "gpu"}],)";
  const std::vector<std::pair<std::string, std::string>> cases{
      {nodes + "\n\"links\": [\n{\"src\": \"a\", \"dst\": \"c\", \"gbytes_per_s\": 1}]}",
       "f: line 3: there is no node"},
      {nodes + "\n\"links\": [{\"src\": \"a\", \"dst\": \"b\"}]}", "f: line 2: a link needs \"gbytes_per_s\""},
      {R"({"nodes": [{"name": "a", "kind": "cpu"}]})", "f: line 1: a node's \"kind\""},
      {R"({"nodes": [{"name": "a", "kind": "switch"}]})", "not a fabric"},
      {nodes, "f: line 1"},
      {"<system/>", "topo import"},
      {" ", "empty"}};
  for (const auto& entry : cases) EXPECT_THAT([&] { decode(entry.first, "f"); }, refuses(entry.second));
  EXPECT_THAT([] { decode(R"({"version": 2})", "f"); }, testing::throws_error(ErrorCode::unsupported, "version 2"));
}

TEST(FabricMessage, ErrorsGiveTheEntry) {
  proto::Fabric message;
  const Fabric fabric = make_hosts({.host_of = {0, 1}});
  write(fabric, message);
  EXPECT_EQ(read(message), fabric);
  message.mutable_links(2)->set_gbytes_per_s(-1);
  EXPECT_THAT([&] { read(message); }, refuses("link 2: "));
}

TEST(Graph, ARouteKeepsToOneRail) {
  for (const std::optional<std::uint32_t> rail :
       {std::optional(0U), std::optional(1U), std::optional<std::uint32_t>()}) {
    Fabric fabric = two_gpus();
    const std::uint32_t hub = fabric.add_switch("hub");
    fabric.add_cable({0, hub, 1, 1, 0});
    fabric.add_cable({1, hub, 1, 1, rail});
    if (rail == 1U) {
      EXPECT_THAT([&] { check_all_connected(fabric); }, refuses("from {a} to {b}"));
    } else {
      EXPECT_NO_THROW(check_all_connected(fabric));
    }
  }
}

TEST(Graph, NamesTheCutInEitherDirection) {
  Fabric fabric = two_gpus();
  fabric.add_link({0, 1, 1});
  fabric.add_link({1, 0, 0});
  EXPECT_THAT([&] { check_all_connected(fabric); }, refuses("from {b} to {a}; dead links in the cut: b -> a"));
  const Graph reversed = Graph(fabric, all_gpus(fabric)).reversed();
  EXPECT_TRUE(reversed.leaving(0).empty());
  EXPECT_EQ(reversed.leaving(1).size(), 1U);
}

TEST(Graph, OtherGpusDoNotRelay) {
  Fabric fabric = two_gpus();
  fabric.add_gpu("c");
  fabric.add_cable({0, 1, 1});
  fabric.add_cable({1, 2, 1});
  EXPECT_NO_THROW(check_all_connected(fabric));
  const std::vector<std::uint32_t> ends{2, 0};
  EXPECT_THAT([&] { check_connected(fabric, Graph(fabric, ends)); }, refuses("from {c} to {a}"));
}

TEST(Router, UsesTheRailOnlyBetweenHosts) {
  Fabric fabric = make_hosts({.host_of = {0, 0, 1}, .rails = {1, 2}});
  EXPECT_THAT(route(fabric, 0, 1, 1), ElementsAre("host0", "gpu1"));
  EXPECT_THAT(route(fabric, 0, 2, 0), ElementsAre("host0", "rail0", "host1", "gpu2"));
  EXPECT_THAT(route(fabric, 2, 1, 1, Router::Anchor::receiver), ElementsAre("host1", "rail1", "host0", "gpu1"));
  fabric.set_rate(*fabric.find_link(fabric.node_named("host0"), fabric.node_named("rail0")), 0);
  EXPECT_THAT([&] { route(fabric, 0, 2, 0); }, refuses("from gpu0 to gpu2 on rail 0"));
}

TEST(Router, RelaysOnlyIfItMust) {
  Fabric fabric = two_gpus();
  fabric.add_gpu("c");
  fabric.add_cable({0, 1, 100});
  fabric.add_cable({1, 2, 100});
  fabric.add_link({0, 2, 1});
  EXPECT_THAT(route(fabric, 0, 2, 0), ElementsAre("c"));
  EXPECT_THAT(route(fabric, 2, 0, 0), ElementsAre("b", "a"));
  EXPECT_THAT(number_hosts(fabric), ElementsAre(0, 1, 2));
}

TEST(Hosts, LatenciesAreFromRankToRank) {
  const Fabric fabric =
      make_hosts({.host_of = {0, 0, 1}, .rails = {1, 2}, .network_latency_us = 10, .memory_latency_us = 2});
  const auto latency = [&](std::uint32_t to) {
    std::vector<std::uint32_t> links;
    Router(fabric).route(0, to, 1, links);
    double sum = 0;
    for (const std::uint32_t link : links) sum += fabric.links()[link].latency_us;
    return sum;
  };
  EXPECT_EQ(latency(1), 2);
  EXPECT_EQ(latency(2), 10);
  EXPECT_THAT(number_hosts(fabric), ElementsAre(0, 0, 1));
  EXPECT_EQ(count_rails(fabric), 2U);
  EXPECT_FALSE(make_hosts({.host_of = {0, 0}}).find_node("rail0"));
}

}  // namespace
}  // namespace shunt::fabric
