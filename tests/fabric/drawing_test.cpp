#include <gmock/gmock.h>

#include "document/xml.hpp"
#include "fabric/cluster.hpp"
#include "fabric/hosts.hpp"
#include "offline/arrangement.hpp"
#include "offline/draw_fabric.hpp"
#include "offline/draw_schedule.hpp"
#include "offline/topo.hpp"
#include "schedule/builtin.hpp"
#include "schedule/collective.hpp"
#include "schedule/routing.hpp"
#include "support/lattices.hpp"

namespace shunt::cli {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

/// The colour of the line whose tip holds `link`.
std::string colour_of(const std::string& svg, const std::string& link) {
  const document::Xml xml(svg);
  const std::string query = "//path[contains(title, '" + link + ":')]";
  return xml.root().select_node(query.c_str()).node().attribute("stroke").value();
}

std::string colour_in_legend(const std::string& svg, const std::string& meaning) {
  const document::Xml xml(svg);
  const std::string query = "//text[. = '" + meaning + "']";
  const pugi::xml_node text = xml.root().select_node(query.c_str()).node();
  return text ? text.previous_sibling().attribute("stroke").value() : "none";
}

fabric::Fabric boxes(std::string_view model, int count, fabric::Network network = fabric::Network::rails) {
  return fabric::make_cluster(fabric::make_box(model), {.boxes = count, .network = network});
}

std::string draw_builtin(const std::string& algorithm, Collective collective, const fabric::Fabric& fabric) {
  return draw_schedule(schedule::make_builtin(algorithm, collective, schedule::placement_on(fabric)), fabric);
}

TEST(Drawing, NodesDoNotOverlap) {
  for (const fabric::Fabric& fabric :
       {boxes("dgx1", 1), boxes("mi250", 1), boxes("mi250", 2), boxes("h100", 8, fabric::Network::rail_optimised),
        fabric::make_zcube({.n = 4, .k = 3}), fabric::make_torus({.sizes = {4, 4, 2}})}) {
    const Arrangement arrangement = arrange(fabric, {});
    for (std::size_t node = 0; node < fabric.nodes().size(); ++node) {
      const Arrangement::Place one = arrangement.places[node].value();
      for (std::size_t earlier = 0; earlier < node; ++earlier) {
        const Arrangement::Place other = *arrangement.places[earlier];
        ASSERT_TRUE(std::abs(one.centre.y - other.centre.y) >= 20 ||
                    std::abs(one.centre.x - other.centre.x) >= (one.room + other.room) / 2 - 1e-6)
            << fabric.name() << ": " << fabric.nodes()[node].name << " on " << fabric.nodes()[earlier].name;
      }
    }
  }
}

TEST(Drawing, MarksSlowAndDeadLinksOnly) {
  for (const char* model : {"dgx1", "mi250", "a100"})
    EXPECT_EQ(colour_in_legend(draw_fabric(boxes(model, 2)), "slow"), "none");
  const fabric::Fabric slow = degrade(boxes("a100", 2), {"gpu0", "rail0", {60, true}});
  const std::string svg = draw_fabric(degrade(slow, {"rail1", "gpu9", {0}, true}));
  EXPECT_EQ(colour_of(svg, "gpu0 -> rail0"), colour_in_legend(svg, "slow"));
  EXPECT_EQ(colour_of(svg, "gpu9 -> rail1"), colour_in_legend(svg, "dead"));
  EXPECT_EQ(colour_of(svg, "gpu8 -> rail0"), colour_in_legend(svg, "on a rail"));
}

TEST(Drawing, ALargeFabricIsCutDownAroundItsFault) {
  const std::string svg = draw_fabric(degrade(boxes("h100", 512), {"gpu4000", "rail0", {0}}));
  EXPECT_LT(svg.size(), 1U << 20);
  EXPECT_THAT(svg, HasSubstr("Left out: "));
  EXPECT_EQ(colour_of(svg, "gpu4000 -> rail0"), colour_in_legend(svg, "dead"));
}

TEST(Drawing, NamesAreEscaped) {
  fabric::Fabric fabric("<&>");
  fabric.add_gpu("</text>");
  const document::Xml xml(draw_fabric(fabric));
  EXPECT_TRUE(xml.root().select_node("//rect[title = '</text>']"));
}

TEST(Drawing, AScheduleShowsItsSharesAndBottleneck) {
  const fabric::Fabric fabric = fabric::make_hosts({.host_of = {0, 1, 2, 3}, .rails = {0.2, 0.08}});
  const std::string svg = draw_builtin("ring", Collective::all_gather, fabric);
  EXPECT_THAT(svg, HasSubstr("VT 1 (50%)"));
  EXPECT_THAT(svg, HasSubstr("50% of the block from 0, on rail 1"));
  EXPECT_THAT(svg, HasSubstr(" 0 left out"));
  EXPECT_THAT(svg, HasSubstr("rail 0, 40% used"));
  EXPECT_EQ(colour_of(svg, "host0 -> rail1"), colour_in_legend(svg, "bottleneck"));
  EXPECT_EQ(colour_of(svg, "host0 -> rail0"), colour_in_legend(svg, "to 50%"));
}

TEST(Drawing, AScheduleSaysHowManyFlowsAreLeftOut) {
  const fabric::Fabric fabric = fabric::make_hosts({.host_of = {0, 1}, .rails = std::vector(16, 1.0)});
  EXPECT_THAT(draw_builtin("ring", Collective::all_gather, fabric), HasSubstr("12 drawn, 4 left out"));
}

TEST(Drawing, EveryBuiltInScheduleCanBeDrawn) {
  for (const std::vector<std::uint32_t>& hosts : {std::vector{0U}, std::vector{0U, 0U, 1U, 1U, 2U}}) {
    for (const Collective collective : schedule::kScheduledCollectives) {
      for (const std::string& algorithm : schedule::algorithms_for(collective)) {
        const std::string svg = draw_builtin(algorithm, collective, fabric::make_hosts({hosts}));
        EXPECT_STREQ(document::Xml(svg).root().name(), "svg");
        EXPECT_THAT(svg, Not(HasSubstr("nan")));
      }
    }
  }
}

}  // namespace
}  // namespace shunt::cli
