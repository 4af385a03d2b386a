#include "synth/congestion.hpp"

#include <algorithm>
#include <utility>

namespace shunt::synth {
namespace {

/// Beyond this level the curve goes on as a line, so that it cannot overflow.
constexpr double kSteepestLevel = 16;
/// Of the linear term. It breaks ties between cold rows in favour of the colder.
constexpr double kTieBreak = 0.01;
/// Pressure changes by at most this factor at a time, because whole edges move and overshoot.
constexpr double kMostChange = 2;
constexpr double kHighestPressure = 1e6;

double power(double base, int squarings) {
  // Smaller numbers would become subnormal, which is slow.
  if (base < 0.01) return 0;
  for (int step = 0; step < squarings; ++step) base *= base;
  return base;
}

}  // namespace

Congestion::Congestion(const Reduction& reduction, double goal_nanoseconds, Curve curve)
    : row_of_(reduction.row_of),
      curve_(curve),
      levels_(reduction.rates.size()),
      pressures_(levels_.size(), 1),
      costs_(levels_.size()) {
  for (const double rate : reduction.rates) per_byte_.push_back(rate > 0 ? 1 / (rate * goal_nanoseconds) : 0);
}

double Congestion::potential(std::uint32_t row, double level) const {
  const double curved = std::min(level, kSteepestLevel);
  const double steep =
      power(curved, curve_.squarings) * (1.0 / (1 << curve_.squarings) + (level - curved) / kSteepestLevel);
  return pressures_[row] * steep + curve_.linear * level * (1 + kTieBreak * level / 2);
}

double Congestion::steep_slope(std::uint32_t row, double level) const {
  const double curved = std::min(level, kSteepestLevel);
  return curved > 0 ? pressures_[row] * power(curved, curve_.squarings) / curved : 0;
}

double Congestion::slope(std::uint32_t row, double level) const {
  return steep_slope(row, level) + curve_.linear * (1 + kTieBreak * level);
}

void Congestion::refresh(std::uint32_t row) {
  costs_[row] = std::max(potential(row, levels_[row] + amount_ * per_byte_[row]) - potential(row, levels_[row]), 0.0);
}

void Congestion::refresh_all() {
  for (std::uint32_t row = 0; row < rows(); ++row) refresh(row);
}

void Congestion::set_curve(Curve curve) {
  curve_ = curve;
  refresh_all();
}

void Congestion::set_amount(double bytes) {
  if (std::exchange(amount_, bytes) != bytes) refresh_all();
}

void Congestion::raise(std::uint32_t row, double levels) {
  levels_[row] += levels;
  refresh(row);
}

double Congestion::add(Links links) {
  double gained = 0;
  for (const std::uint32_t link : links) {
    gained += cost(link);
    raise(row_of_[link], amount_ * per_byte_[row_of_[link]]);
  }
  return gained;
}

double Congestion::remove(Links links) {
  double lost = 0;
  for (const std::uint32_t link : links) {
    raise(row_of_[link], -amount_ * per_byte_[row_of_[link]]);
    lost += cost(link);
  }
  return lost;
}

bool Congestion::is_over(Links links) const {
  return std::ranges::any_of(links, [&](std::uint32_t link) { return levels_[row_of_[link]] > 1; });
}

double Congestion::peak() const { return std::ranges::max(levels_); }

void Congestion::press(double level) {
  for (std::uint32_t row = 0; row < rows(); ++row) {
    const double change = power(std::min(levels_[row] / level, kSteepestLevel), curve_.squarings);
    pressures_[row] =
        std::clamp(pressures_[row] * std::clamp(change, 1 / kMostChange, kMostChange), 1.0, kHighestPressure);
  }
  refresh_all();
}

}  // namespace shunt::synth
