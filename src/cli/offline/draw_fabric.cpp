#include "offline/draw_fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "offline/arrangement.hpp"

namespace shunt::cli {
namespace {

constexpr std::size_t kMostCables = 6000;
constexpr double kNodeHeight = 20;

struct Shade {
  std::string_view colour;
  std::string_view meaning;
};

// A cable's shade is an index into one of these. Higher ones are drawn on top, and left out last.
constexpr std::array<Shade, 4> kHealthShades{
    {{"#7b8794", "link"}, {"#3f7fbf", "on a rail"}, {"#f08c00", "slow"}, {"#d61f1f", "dead"}}};
constexpr std::array<Shade, 7> kLoadShades{{{"#d5dae0", "idle"},
                                            {"#8ec5e8", "up to 25%"},
                                            {"#3f8fc4", "to 50%"},
                                            {"#5b4fa8", "to 75%"},
                                            {"#f08c00", "below 99%"},
                                            {"#d61f1f", "bottleneck"},
                                            {"#1f2933", "dead"}}};
constexpr std::size_t kSlow = 2;
constexpr std::size_t kBottleneck = 5;

std::string_view stem_of(std::string_view name) { return name.substr(0, name.find_last_not_of("0123456789") + 1); }

/// Links are alike if their ends' names differ only in their numbers. A slow one is slower than its reverse, or than
/// most links like it. Where just half are faster, they must be over twice as fast: some designs mix two rates.
std::vector<std::size_t> shade_by_health(const fabric::Fabric& fabric) {
  const auto kind_of = [&](const fabric::Link& link) {
    return std::pair(stem_of(fabric.nodes()[link.from].name), stem_of(fabric.nodes()[link.to].name));
  };
  std::map<std::pair<std::string_view, std::string_view>, std::vector<double>> rates;
  for (const fabric::Link& link : fabric.links()) {
    if (link.gbytes_per_s > 0) rates[kind_of(link)].push_back(link.gbytes_per_s);
  }
  for (auto& [kind, list] : rates) std::ranges::sort(list);
  const auto shade_of = [&](const fabric::Link& link) -> std::size_t {
    if (link.gbytes_per_s == 0) return kHealthShades.size() - 1;
    const std::vector<double>& peers = rates[kind_of(link)];
    double usual = std::max(peers[(peers.size() - 1) / 2] * 0.99, peers[peers.size() / 2] / 2);
    if (const auto reverse = fabric.find_link(link.to, link.from)) {
      usual = std::max(usual, fabric.links()[*reverse].gbytes_per_s);
    }
    return link.gbytes_per_s < usual ? kSlow : std::size_t{link.rail.has_value()};
  };
  std::vector<std::size_t> shades;
  for (const fabric::Link& link : fabric.links()) shades.push_back(shade_of(link));
  return shades;
}

class Painter {
 public:
  /// The last shade is for dead links, and those from `notable` on are drawn in full strength.
  Painter(const fabric::Fabric& fabric, std::span<const Shade> palette, std::vector<std::size_t> shades,
          std::size_t notable, std::span<const double> utilisations = {})
      : fabric_(fabric), palette_(palette), shades_(std::move(shades)), notable_(notable), utilisations_(utilisations) {
    choose_cables();
  }

  Svg run() {
    for (const Arrangement::Frame& frame : arrangement_.frames) {
      picture_.box(frame.centre, frame.size, "#f3f5f7", "#cbd2d9");
      label({frame.centre.x, frame.centre.y + frame.size.y / 2 - 10}, frame.host, frame.size.x);
    }
    for (std::size_t index = cables_.size(); index-- > 0;) draw_cable(cables_[index]);
    for (std::uint32_t node = 0; node < fabric_.nodes().size(); ++node) draw_node(node);
    Svg whole = legend();
    whole.add(picture_, {0, whole.extent().y + 18});
    return whole;
  }

 private:
  [[nodiscard]] std::optional<std::uint32_t> reverse_of(std::uint32_t link) const {
    return fabric_.find_link(fabric_.links()[link].to, fabric_.links()[link].from);
  }

  /// A cable is drawn as the direction that has the higher shade.
  void choose_cables() {
    for (std::uint32_t link = 0; link < shades_.size(); ++link) {
      const std::uint32_t reverse = reverse_of(link).value_or(link);
      if (std::pair(shades_[link], reverse) >= std::pair(shades_[reverse], link)) cables_.push_back(link);
    }
    std::ranges::stable_sort(cables_, std::greater(), [&](std::uint32_t link) { return shades_[link]; });
    std::vector<std::uint32_t> ends;
    for (const std::uint32_t link : cables_) {
      if (shades_[link] >= notable_) ends.push_back(std::min(fabric_.links()[link].from, fabric_.links()[link].to));
    }
    arrangement_ = arrange(fabric_, ends);
    all_cables_ = cables_.size();
    std::erase_if(cables_, [&](std::uint32_t link) {
      return !arrangement_.places[fabric_.links()[link].from] || !arrangement_.places[fabric_.links()[link].to];
    });
    cables_.resize(std::min(cables_.size(), kMostCables));
    for (const std::uint32_t link : cables_) {
      const double rate = fabric_.links()[link].gbytes_per_s;
      fastest_ = std::max(fastest_, rate);
      if (rate > 0) slowest_ = std::min(slowest_, rate);
    }
  }

  [[nodiscard]] double width_for(double rate) const {
    if (slowest_ == fastest_) return cables_.size() > 300 ? 1 : 1.8;
    return 0.7 + (cables_.size() > 300 ? 1.5 : 3.3) * std::sqrt(rate / std::max(fastest_, fabric::kSlowestRate));
  }

  [[nodiscard]] std::string describe(std::uint32_t link) const {
    const fabric::Link& facts = fabric_.links()[link];
    return fmt::format("{}: {:.4g} GB/s{}{}", fabric_.describe_link(link), facts.gbytes_per_s,
                       facts.rail ? fmt::format(", rail {}", *facts.rail) : "",
                       utilisations_.empty() ? "" : fmt::format(", {:.0f}% used", 100 * utilisations_[link]));
  }

  [[nodiscard]] Stroke stroke_for(std::uint32_t link) const {
    const double rate = fabric_.links()[link].gbytes_per_s;
    const std::string_view colour = palette_[shades_[link]].colour;
    if (shades_[link] >= notable_) return {colour, std::max(width_for(rate), 2.0), 1, rate == 0};
    return {colour, width_for(rate), std::clamp(12 / std::sqrt(cables_.size()), 0.25, 0.85)};
  }

  /// Around the nodes that lie between the ends: below or beside GPUs, and above switches.
  [[nodiscard]] double bend_for(const fabric::Link& link, Point from, Point to) const {
    const double length = std::hypot(to.x - from.x, to.y - from.y);
    const bool joins_gpus = is_gpu(link.from) && is_gpu(link.to);
    if (length <= 1.01 * arrangement_.pitch || (from.y != to.y && !(joins_gpus && from.x == to.x))) return 0;
    const double bend = std::copysign(std::min(16 + length / 10, 62.0), to.x - from.x + from.y - to.y);
    return joins_gpus ? bend : -bend / 2;
  }

  void draw_cable(std::uint32_t index) {
    const fabric::Link& link = fabric_.links()[index];
    Point from = arrangement_.places[link.from]->centre;
    Point to = arrangement_.places[link.to]->centre;
    // From centre to centre, a shallow line would vanish behind its ends' neighbours.
    if (from.y != to.y && !(is_gpu(link.from) && is_gpu(link.to))) {
      const double edge = std::copysign(kNodeHeight / 2, to.y - from.y);
      from.y += edge;
      to.y -= edge;
    }
    const double bend = bend_for(link, from, to);
    const std::optional<std::uint32_t> reverse = reverse_of(index);
    picture_.line(from, to, stroke_for(index), bend, describe(index) + (reverse ? "\n" + describe(*reverse) : ""));
    if (reverse) return;
    const double length = std::max(std::hypot(to.x - from.x, to.y - from.y), 1.0);
    const Point along{(to.x - from.x) / length, (to.y - from.y) / length};
    const Point middle{(from.x + to.x) / 2 - along.y * bend, (from.y + to.y) / 2 + along.x * bend};
    picture_.arrow(middle, {middle.x + 5 * along.x, middle.y + 5 * along.y}, stroke_for(index));
  }

  /// The name, or its number alone, or nothing: whichever fits. Each counts as having two digits or more, so that
  /// gpu9 and gpu10 look alike.
  void label(Point centre, std::string_view name, double room) {
    const std::string_view number = name.substr(stem_of(name).size());
    for (const std::string_view words : {name, number}) {
      const double width = Svg::width_of(words, 1) + (number.size() == 1 ? Svg::width_of("0", 1) : 0);
      const double size = std::min(11.0, (room - 3) / width);
      if (!words.empty() && size >= 8.5) return picture_.text(centre, words, size, Svg::Align::centre);
    }
  }

  [[nodiscard]] bool is_gpu(std::uint32_t node) const { return fabric_.nodes()[node].kind == fabric::Kind::gpu; }

  void draw_node(std::uint32_t index) {
    if (!arrangement_.places[index]) return;
    ++nodes_drawn_;
    const auto [centre, room] = *arrangement_.places[index];
    const fabric::Node& node = fabric_.nodes()[index];
    const double width = std::min(room * 0.88, std::max(Svg::width_of(node.name, 11) + 10, 44.0));
    picture_.box(centre, {width, kNodeHeight}, is_gpu(index) ? "#cdeccd" : "#ffffff",
                 is_gpu(index) ? "#3c8a3c" : "#52606d",
                 node.host.empty() ? node.name : fmt::format("{} on {}", node.name, node.host));
    label(centre, node.name, width);
  }

  [[nodiscard]] Svg legend() const {
    Svg svg;
    double x = 0;
    const auto add = [&](const Stroke& stroke, std::string_view meaning) {
      svg.line({x, 6}, {x + 22, 6}, stroke);
      svg.text({x + 27, 6}, meaning, 11);
      x = svg.extent().x + 14;
    };
    for (std::size_t shade = 0; shade < palette_.size(); ++shade) {
      if (std::ranges::find(shades_, shade) == shades_.end()) continue;
      add({palette_[shade].colour, 2.5, 1, shade + 1 == palette_.size()}, palette_[shade].meaning);
    }
    if (slowest_ < fastest_) add({"#7b8794", width_for(slowest_)}, fmt::format("{:.4g} GB/s", slowest_));
    if (fastest_ > 0) add({"#7b8794", width_for(fastest_)}, fmt::format("{:.4g} GB/s", fastest_));
    if (nodes_drawn_ < fabric_.nodes().size() || cables_.size() < all_cables_) {
      svg.text({0, 26},
               fmt::format("Left out: {} of {} nodes and {} of {} cables", fabric_.nodes().size() - nodes_drawn_,
                           fabric_.nodes().size(), all_cables_ - cables_.size(), all_cables_),
               11);
    }
    return svg;
  }

  const fabric::Fabric& fabric_;
  std::span<const Shade> palette_;
  std::vector<std::size_t> shades_;  ///< By link.
  std::size_t notable_;
  std::span<const double> utilisations_;
  Arrangement arrangement_;
  std::vector<std::uint32_t> cables_;  ///< A link of each that is drawn, the highest shades first.
  std::size_t all_cables_ = 0;
  std::size_t nodes_drawn_ = 0;
  double slowest_ = fabric::kFastestRate;
  double fastest_ = 0;
  Svg picture_;
};

}  // namespace

std::string draw_fabric(const fabric::Fabric& fabric) {
  Svg svg;
  svg.text({0, 6},
           fmt::format("{}: GPUs {}, switches {}", fabric.name().empty() ? "Fabric" : fabric.name(),
                       fabric.gpus().size(), fabric.nodes().size() - fabric.gpus().size()),
           15, Svg::Align::left, true);
  svg.add(Painter(fabric, kHealthShades, shade_by_health(fabric), kSlow).run(), {0, 26});
  return svg.document();
}

Svg draw_loads(const fabric::Fabric& fabric, std::span<const double> utilisations) {
  std::vector<std::size_t> shades;
  for (std::size_t link = 0; link < utilisations.size(); ++link) {
    const std::size_t live = utilisations[link] >= 0.99 ? kBottleneck : std::size_t(std::ceil(4 * utilisations[link]));
    shades.push_back(fabric.links()[link].gbytes_per_s == 0 ? kLoadShades.size() - 1 : live);
  }
  return Painter(fabric, kLoadShades, std::move(shades), kBottleneck, utilisations).run();
}

}  // namespace shunt::cli
