#include <fmt/core.h>

#include <array>
#include <cmath>

#include "offline/report/sections.hpp"
#include "offline/report/units.hpp"

namespace shunt::cli::reporting {
namespace {

constexpr int kCurveColumns = 450;
constexpr double kLabelPitch = 18;
constexpr std::size_t kLabelRows = 5;
constexpr std::size_t kLongestMarkLabel = 44;

struct CurveColumn {
  double bytes = 0;
  double seconds = 0;
  bool has_calls = false;

  [[nodiscard]] double rate() const { return rate_of(bytes, seconds); }
};

/// Each stretch is shared among the columns that it overlaps, so a long call outweighs short ones.
std::vector<CurveColumn> fill_columns(const std::vector<Stretch>& stretches, const TimeAxis& axis) {
  std::vector<CurveColumn> columns(kCurveColumns);
  for (const Stretch& stretch : stretches) {
    axis.spread({stretch.start, stretch.end}, kCurveColumns, [&](int index, double part) {
      columns[index].bytes += part * stretch.bytes;
      columns[index].seconds += part * stretch.busy_seconds;
      columns[index].has_calls = true;
    });
  }
  return columns;
}

/// Steps, with a gap wherever no call ran.
void draw_curve(Svg& svg, const std::vector<CurveColumn>& columns, const RateAxis& rates) {
  const auto x_at = [](int column) { return kChartLeft + kChartWidth * column / kCurveColumns; };
  std::vector<Point> points;
  for (int index = 0; index < kCurveColumns; ++index) {
    if (!columns[index].has_calls) continue;
    const double y = rates.y_at(columns[index].rate());
    if (!points.empty() && std::abs(points.back().y - y) < 0.1) {
      points.back().x = x_at(index + 1);
    } else {
      points.insert(points.end(), {{x_at(index), y}, {x_at(index + 1), y}});
    }
    if (index + 1 < kCurveColumns && columns[index + 1].has_calls) continue;
    std::vector<Point> outline = points;
    outline.insert(outline.end(), {{points.back().x, rates.y_at(0)}, {points.front().x, rates.y_at(0)}});
    svg.polyline(outline, {"none"}, "#2f74b522");
    svg.polyline(points, {"#2f74b5", 1.8});
    points.clear();
  }
}

struct MarkLabel {
  const Mark* mark;
  std::string text;
  bool is_on_left;
  std::size_t row;  ///< From the top.
};

/// Each takes the first row with room. A mark for which there is none keeps only its line and its tip.
std::vector<MarkLabel> place_labels(const std::vector<Mark>& marks, const TimeAxis& axis) {
  std::array<double, kLabelRows> free_from{};
  std::vector<MarkLabel> labels;
  for (const Mark& mark : marks) {
    const std::string text = shorten(mark.text, kLongestMarkLabel);
    const double x = axis.x_at(mark.time);
    const double width = 0.9 * Svg::width_of(text, kLabelSize) + 10;
    const bool is_on_left = x + width > kChartLeft + kChartWidth;
    const double left = is_on_left ? x - width : x;
    const auto row = std::ranges::find_if(free_from, [&](double free) { return free <= left; });
    if (row == free_from.end()) continue;
    *row = left + width + 8;
    labels.push_back({&mark, text, is_on_left, static_cast<std::size_t>(row - free_from.begin())});
  }
  return labels;
}

double y_of_label(const MarkLabel& label) { return kLabelPitch * static_cast<double>(label.row); }

void draw_labelled_marks(Svg& svg, const std::vector<Mark>& marks, const std::vector<MarkLabel>& labels,
                         const TimeAxis& axis, double top) {
  for (const Mark& mark : marks) {
    const auto label = std::ranges::find(labels, &mark, &MarkLabel::mark);
    draw_mark(svg, mark, axis, label != labels.end() ? y_of_label(*label) : top, top + kChartHeight);
  }
  for (const MarkLabel& label : labels) {
    const Point place{axis.x_at(label.mark->time), y_of_label(label)};
    svg.box(place, {7, 7}, colour_of(label.mark->kind), "none", shorten(label.mark->text, 200));
    svg.label({place.x + (label.is_on_left ? -8 : 8), place.y}, label.text, kLabelSize,
              label.is_on_left ? Svg::Align::right : Svg::Align::left);
  }
}

void draw_mark_key(Svg& svg, const std::vector<Mark>& marks, double y) {
  constexpr std::array kMeanings{"fault found", "recovery found", "swap of plan", "failure"};
  double x = kChartLeft;
  for (std::size_t index = 0; index < kMeanings.size(); ++index) {
    const auto kind = static_cast<Mark::Kind>(index);
    if (std::ranges::count(marks, kind, &Mark::kind) == 0) continue;
    svg.line({x, y}, {x + 16, y}, {colour_of(kind), 2, 1, kind == Mark::Kind::swap});
    svg.text({x + 22, y}, kMeanings.at(index), kLabelSize);
    x += 36 + Svg::width_of(kMeanings.at(index), kLabelSize);
  }
}

}  // namespace

Html show_bandwidth(const Subject& subject, const TimeAxis& axis, const std::vector<Mark>& marks) {
  const recorded::Rank* witness = observe::first_present(subject.record);
  if (witness == nullptr || subject.stretches.empty()) return titled("Bandwidth", "No collective was recorded.");
  const std::vector<CurveColumn> columns = fill_columns(subject.stretches, axis);
  const std::vector<MarkLabel> labels = place_labels(marks, axis);
  const double top = labels.empty() ? 0 : y_of_label(std::ranges::max(labels, {}, &MarkLabel::row)) + kLabelPitch;
  const RateAxis rates(std::ranges::max(columns, {}, &CurveColumn::rate).rate(), top);
  Svg svg;
  rates.draw(svg);
  axis.draw(svg, top + kChartHeight);
  draw_curve(svg, columns, rates);
  draw_labelled_marks(svg, marks, labels, axis, top);
  draw_mark_key(svg, marks, top + kChartHeight + 40);
  return titled("Bandwidth",
                fmt::format("The size of rank {}'s collectives over the time spent in them (algbw).", witness->rank()),
                Html::element("div class=chart", Html(svg)));
}

}  // namespace shunt::cli::reporting
