// The frame that the charts share, so that a moment lies at the same place in each.
#pragma once

#include "offline/report/history.hpp"
#include "offline/svg.hpp"

namespace shunt::cli::reporting {

inline constexpr double kChartLeft = 150;
inline constexpr double kChartWidth = 900;
inline constexpr double kChartHeight = 200;
inline constexpr double kLabelSize = 12;

class TimeAxis {
 public:
  explicit TimeAxis(Period period) : period_(period) {}

  [[nodiscard]] double length() const { return period_.end - period_.start; }
  [[nodiscard]] double time_at(double part) const { return period_.start + part * length(); }
  /// From 0 to 1.
  [[nodiscard]] double part_at(double time) const { return std::clamp((time - period_.start) / length(), 0.0, 1.0); }
  [[nodiscard]] double x_at(double time) const { return kChartLeft + kChartWidth * part_at(time); }

  /// Calls `visit` with each of so many columns that the period overlaps, at least one, and with its part of the
  /// period.
  template <typename Visit>
  void spread(Period period, int columns, Visit visit) const {
    const double left = std::min(part_at(period.start) * columns, columns - 1e-3);
    const double right = std::max(part_at(period.end) * columns, left + 1e-6);
    for (int column = static_cast<int>(left); column < right; ++column) {
      visit(column, (std::min(right, column + 1.0) - std::max<double>(left, column)) / (right - left));
    }
  }

  /// The time since the start, in the unit of the ticks.
  [[nodiscard]] std::string show(double time) const;
  void draw(Svg& svg, double y) const;

 private:
  Period period_;
};

/// Rises from 0 to a round rate.
class RateAxis {
 public:
  RateAxis(double greatest, double top);

  [[nodiscard]] double y_at(double rate) const { return top_ + kChartHeight * (1 - rate / (steps_ * step_)); }
  void draw(Svg& svg) const;

 private:
  double top_;
  double step_;
  int steps_;
};

std::string_view colour_of(Mark::Kind kind);
/// A line down a chart. Swaps are dashed, so that colour is not all that tells them from faults.
void draw_mark(Svg& svg, const Mark& mark, const TimeAxis& axis, double top, double bottom);
/// Drops each that would be drawn over an earlier one of its kind.
std::vector<Mark> thin_marks(const std::vector<Mark>& marks, const TimeAxis& axis);

}  // namespace shunt::cli::reporting
