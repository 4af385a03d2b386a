#include "synth/master.hpp"

#include <algorithm>
#include <utility>

namespace shunt::synth {
namespace {

constexpr std::size_t kColumnsPerConstraint = 3;
constexpr double kClearlyDear = 1e-7;

}  // namespace

Master::Master(const Reduction& reduction, const RoutePool& routes, std::vector<Column> seeds, double unit_nanoseconds)
    : reduction_(reduction),
      routes_(routes),
      unit_nanoseconds_(unit_nanoseconds),
      keys_(reduction.commodities.size(), {.weight = -1}),
      constraint_of_(keys_.size(), kNoConstraint),
      tallied_bytes_(reduction.rates.size()) {
  for (Column& seed : seeds) {
    if (seed.weight > keys_[seed.commodity].weight) std::swap(seed, keys_[seed.commodity]);
  }
  for (const Column& key : keys_) tally(key, 1);
  std::vector<double> key_times(reduction.rates.size());
  for (const auto [row, time] : take_tally()) key_times[row] = time;
  std::vector<LinearProgram::Entry> time_entries;
  time_entries.reserve(key_times.size());
  for (const double time : key_times) time_entries.push_back({program_.add_constraint(-time), -1});
  program_.add_variable(1, time_entries);
  for (Column& seed : seeds) {
    if (seed.weight >= 0) add(std::move(seed));
  }
}

void Master::tally(const Column& column, double sign) {
  const double bytes = sign * reduction_.commodities[column.commodity].bytes;
  column.for_each_link(routes_, [&](std::uint32_t link) {
    const std::uint32_t row = reduction_.row_of[link];
    if (tallied_bytes_[row] == 0) tallied_rows_.push_back(row);
    tallied_bytes_[row] += bytes;
  });
}

std::vector<LinearProgram::Entry> Master::take_tally() {
  constexpr double kRounding = 1e-12;
  std::vector<LinearProgram::Entry> entries;
  for (const std::uint32_t row : tallied_rows_) {
    const double time = std::exchange(tallied_bytes_[row], 0) / (reduction_.rates[row] * unit_nanoseconds_);
    if (std::abs(time) > kRounding) entries.push_back({static_cast<int>(row), time});
  }
  tallied_rows_.clear();
  return entries;
}

std::vector<LinearProgram::Entry> Master::difference_from_key(const Column& column) {
  tally(column, 1);
  tally(keys_[column.commodity], -1);
  std::vector<LinearProgram::Entry> entries = take_tally();
  if (const int constraint = constraint_of_[column.commodity]; constraint != kNoConstraint)
    entries.push_back({constraint, 1});
  return entries;
}

void Master::add(Column column) {
  int& constraint = constraint_of_[column.commodity];
  if (constraint == kNoConstraint) constraint = program_.add_constraint(1);
  program_.add_variable(0, difference_from_key(column));
  others_.push_back(std::move(column));
}

std::optional<Solution> Master::solve(double seconds) {
  if (!program_.solve(seconds)) return std::nullopt;
  duals_.resize(program_.constraints());
  for (int constraint = 0; constraint < std::ssize(duals_); ++constraint)
    duals_[constraint] = program_.dual(constraint);
  Solution solution{keys_, program_.value(0) * unit_nanoseconds_};
  for (Column& key : solution.columns) key.weight = 1;
  for (int index = 0; index < std::ssize(others_); ++index) {
    const double weight = program_.value(index + 1);
    if (weight <= 0) continue;
    solution.columns.emplace_back(others_[index]).weight = weight;
    solution.columns[others_[index].commodity].weight -= weight;
  }
  tidy(solution.columns);
  return solution;
}

double Master::price(std::uint32_t row) const {
  return duals_[row] < 0 && reduction_.rates[row] > 0 ? -duals_[row] / reduction_.rates[row] : 0;
}

double Master::gain(const Column& column) {
  double gain = 0;
  for (const auto [constraint, coefficient] : difference_from_key(column)) {
    if (constraint < std::ssize(duals_)) gain += duals_[constraint] * coefficient;
  }
  return gain;
}

void Master::forget_useless_columns() {
  const std::size_t kept = kColumnsPerConstraint * duals_.size();
  if (others_.size() < 2 * kept) return;
  std::vector<double> costs(others_.size());
  for (int index = 0; index < std::ssize(costs); ++index) costs[index] = program_.reduced_cost(index + 1);
  std::vector<double> sorted = costs;
  std::ranges::nth_element(sorted, sorted.begin() + static_cast<std::ptrdiff_t>(kept));
  std::vector<int> forgotten;
  std::vector<Column> remaining;
  for (int index = 0; index < std::ssize(costs); ++index) {
    if (costs[index] > std::max(sorted[kept], kClearlyDear)) {
      forgotten.push_back(index + 1);
    } else {
      remaining.push_back(std::move(others_[index]));
    }
  }
  others_ = std::move(remaining);
  program_.remove_variables(forgotten);
}

}  // namespace shunt::synth
