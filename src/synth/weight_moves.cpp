#include "synth/weight_moves.hpp"

#include <algorithm>
#include <utility>

namespace shunt::synth {
namespace {

constexpr int kBisections = 12;

}  // namespace

double WeightMoves::slope_of(const Column& column) const {
  double slope = 0;
  column.for_each_link(routes_, [&](std::uint32_t link) {
    const std::uint32_t row = congestion_.row_of(link);
    slope += congestion_.slope(row, congestion_.level(row)) * congestion_.level_per_byte(row);
  });
  return slope;
}

void WeightMoves::balance(std::span<Column> columns, double bytes) {
  std::vector<std::pair<double, std::size_t>> by_slope;
  by_slope.reserve(columns.size());
  for (std::size_t index = 0; index < columns.size(); ++index) by_slope.emplace_back(slope_of(columns[index]), index);
  std::ranges::sort(by_slope);
  for (std::size_t cheap = 0, dear = columns.size() - 1; cheap < dear; ++cheap, --dear) {
    shift(columns[by_slope[dear].second], columns[by_slope[cheap].second], bytes);
  }
}

void WeightMoves::tally(const Column& column, double sign) {
  column.for_each_link(routes_, [&](std::uint32_t link) {
    const std::uint32_t row = congestion_.row_of(link);
    if (changes_[row] == 0) touched_.push_back(row);
    changes_[row] += sign;
  });
}

void WeightMoves::shift(Column& from, Column& to, double bytes) {
  tally(from, -1);
  tally(to, 1);
  std::vector<std::pair<std::uint32_t, double>> levels_per_weight;
  for (const std::uint32_t row : touched_) {
    const double change = std::exchange(changes_[row], 0);
    if (change != 0) levels_per_weight.emplace_back(row, change * bytes * congestion_.level_per_byte(row));
  }
  touched_.clear();

  const auto still_falls = [&](double weight) {
    double slope = 0;
    for (const auto& [row, change] : levels_per_weight) {
      slope += change * congestion_.slope(row, congestion_.level(row) + weight * change);
    }
    return slope < 0;
  };
  double moved = still_falls(from.weight) ? from.weight : 0;
  double step = from.weight / 2;
  for (int round = 0; round < kBisections && moved < from.weight; ++round, step /= 2) {
    if (still_falls(moved + step)) moved += step;
  }
  for (const auto& [row, change] : levels_per_weight) congestion_.raise(row, moved * change);
  from.weight -= moved;
  to.weight += moved;
}

}  // namespace shunt::synth
