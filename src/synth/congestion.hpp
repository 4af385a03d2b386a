#pragma once

#include <cstdint>
#include <vector>

#include "synth/solution.hpp"

namespace shunt::synth {

/// A smaller gain may be rounding, and moves would then go round in circles.
inline constexpr double kClearGain = 1 - 1e-9;

/// The rows' loads, and a convex potential of them that the local search lowers.
///
/// A row's *level* is the time that it needs, where 1 is the search's goal. Its potential is a high power of that,
/// times a pressure that grows for as long as the row stays over, which forces traffic off it in the end.
class Congestion {
 public:
  struct Curve {
    int squarings;  ///< The power is 2 to this.
    double linear;  ///< What a row costs while it is cold, so that none is used for nothing.
  };

  /// Keeps a reference to `reduction`.
  Congestion(const Reduction& reduction, double goal_nanoseconds, Curve curve);

  void set_curve(Curve curve);
  /// Sets the bytes that `cost`, `add` and `remove` speak of.
  void set_amount(double bytes);

  /// What the potential would gain.
  [[nodiscard]] double cost(std::uint32_t link) const { return costs_[row_of_[link]]; }
  /// These return what the potential gains, and loses.
  double add(Links links);
  double remove(Links links);

  [[nodiscard]] bool is_over(Links links) const;
  [[nodiscard]] double peak() const;
  /// Raises the pressure of rows above `level`, and eases that of the others.
  void press(double level);

  [[nodiscard]] std::uint32_t rows() const { return levels_.size(); }
  [[nodiscard]] std::uint32_t row_of(std::uint32_t link) const { return row_of_[link]; }
  [[nodiscard]] double level(std::uint32_t row) const { return levels_[row]; }
  [[nodiscard]] double level_per_byte(std::uint32_t row) const { return per_byte_[row]; }
  /// The potential's derivative, were the row at `level`.
  [[nodiscard]] double slope(std::uint32_t row, double level) const;
  /// The same without what a cold row costs.
  [[nodiscard]] double steep_slope(std::uint32_t row, double level) const;
  void raise(std::uint32_t row, double levels);

 private:
  [[nodiscard]] double potential(std::uint32_t row, double level) const;
  void refresh(std::uint32_t row);
  void refresh_all();

  const std::vector<std::uint32_t>& row_of_;
  Curve curve_;
  double amount_ = 0;
  std::vector<double> per_byte_;
  std::vector<double> levels_;
  std::vector<double> pressures_;
  std::vector<double> costs_;
};

}  // namespace shunt::synth
