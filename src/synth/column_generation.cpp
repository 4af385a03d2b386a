#include "synth/column_generation.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "synth/linear_program.hpp"

namespace shunt::synth {
namespace {

/// The master's own prices jump between extremes. Asking near the best prices so far takes far fewer rounds. Where that
/// finds nothing, the next weight is tried; only the last can show that no column helps.
constexpr std::array kWeightsOfBest{0.8, 0.4, 0.0};
constexpr double kLeastGain = 1e-7;
constexpr int kMostRounds = 2000;
/// Columns for each row of the master, beyond which the dearest are forgotten.
constexpr std::size_t kColumnsPerRow = 3;

std::vector<LinearProgram::Limits> limits_of(const Reduction& reduction) {
  std::vector<LinearProgram::Limits> limits(reduction.rates.size(), {-fabric::kNever, 0});
  limits.resize(limits.size() + reduction.commodities.size(), {1, 1});
  return limits;
}

Tree cheapest_tree(const fabric::Arborescences& trees, std::uint32_t root, RoutePool& routes) {
  Tree tree;
  std::vector<std::uint32_t> links;
  for (const std::uint32_t parent : trees.parents(root)) {
    trees.paths_from(parent).route_to(tree.size(), links);
    tree.push_back({parent, routes.intern(links)});
  }
  return tree;
}

class ColumnGeneration {
 public:
  ColumnGeneration(const Problem& problem, const Reduction& reduction, RoutePool& routes, Bound& bound,
                   std::vector<Column> seeds);

  std::optional<Solution> run(const Effort& effort);

 private:
  [[nodiscard]] Column cheapest_column(std::uint32_t commodity, const schedule::Cheapest& cheapest);
  [[nodiscard]] std::vector<LinearProgram::Entry> entries_of(const Column& column);
  void add(Column column, const std::vector<LinearProgram::Entry>& entries);
  /// Adds the cheapest column of each commodity that would lower the master's time, and returns whether there was one.
  bool add_cheapest(std::vector<double> prices);
  bool add_improving_columns();
  void forget_useless_columns();
  std::optional<Solution> solve(const Effort& effort);

  const Problem& problem_;
  const Reduction& reduction_;
  RoutePool& routes_;
  Bound& bound_;
  double unit_nanoseconds_;  ///< The master counts time in these, so that its numbers are near 1.
  LinearProgram master_;
  std::vector<Column> variables_;  ///< After the time, which is the master's first.
  std::vector<double> duals_;      ///< Empty before the first solve.
  std::vector<double> row_loads_;  ///< All zero between uses.
};

ColumnGeneration::ColumnGeneration(const Problem& problem, const Reduction& reduction, RoutePool& routes, Bound& bound,
                                   std::vector<Column> seeds)
    : problem_(problem),
      reduction_(reduction),
      routes_(routes),
      bound_(bound),
      unit_nanoseconds_(bound.nanoseconds),
      master_(limits_of(reduction)),
      row_loads_(reduction.rates.size()) {
  std::vector<LinearProgram::Entry> time;
  for (int row = 0; row < std::ssize(reduction.rates); ++row) time.push_back({row, -1});
  master_.add_variable(1, time);
  for (Column& seed : seeds) {
    const std::vector<LinearProgram::Entry> entries = entries_of(seed);
    add(std::move(seed), entries);
  }
  if (variables_.empty()) add_cheapest(bound_.prices);
}

Column ColumnGeneration::cheapest_column(std::uint32_t commodity, const schedule::Cheapest& cheapest) {
  const Commodity& block = reduction_.commodities[commodity];
  Column column{commodity, has_block_for_each_rank(problem_.tasks[block.task]) ? block.root : cheapest.root};
  if (cheapest.gathering) column.gathering = cheapest_tree(*cheapest.gathering, column.root, routes_);
  if (cheapest.spreading) column.spreading = cheapest_tree(*cheapest.spreading, column.root, routes_);
  if (!cheapest.paths.empty()) {
    std::vector<std::uint32_t> links;
    cheapest.paths[block.root].route_to(block.target, links);
    column.path = routes_.intern(links);
  }
  return column;
}

std::vector<LinearProgram::Entry> ColumnGeneration::entries_of(const Column& column) {
  std::vector<LinearProgram::Entry> entries;
  column.for_each_route([&](Route route) {
    for (const std::uint32_t link : routes_.links(route)) {
      const std::uint32_t row = reduction_.row_of[link];
      if (row_loads_[row]++ == 0) entries.push_back({static_cast<int>(row), 0});
    }
  });
  const double bytes = reduction_.commodities[column.commodity].bytes;
  for (auto& [row, coefficient] : entries) {
    coefficient = std::exchange(row_loads_[row], 0) * bytes / (reduction_.rates[row] * unit_nanoseconds_);
  }
  entries.push_back({static_cast<int>(reduction_.rates.size() + column.commodity), 1});
  return entries;
}

void ColumnGeneration::add(Column column, const std::vector<LinearProgram::Entry>& entries) {
  master_.add_variable(0, entries);
  variables_.push_back(std::move(column));
}

bool ColumnGeneration::add_cheapest(std::vector<double> prices) {
  const std::vector<schedule::Cheapest> cheapest = bound_.try_prices(problem_, std::move(prices));
  const std::size_t before = variables_.size();
  for (std::uint32_t commodity = 0; commodity < reduction_.commodities.size(); ++commodity) {
    Column column = cheapest_column(commodity, cheapest[reduction_.commodities[commodity].task]);
    const std::vector<LinearProgram::Entry> entries = entries_of(column);
    double gain = duals_.empty() ? 1 : 0;
    for (const auto [row, coefficient] : entries) gain += duals_.empty() ? 0 : duals_[row] * coefficient;
    if (gain > kLeastGain) add(std::move(column), entries);
  }
  return variables_.size() > before;
}

bool ColumnGeneration::add_improving_columns() {
  return std::ranges::any_of(kWeightsOfBest, [&](double weight) {
    std::vector<double> prices = bound_.prices;
    for (std::size_t link = 0; link < prices.size(); ++link) {
      const std::uint32_t row = reduction_.row_of[link];
      const double own = duals_[row] < 0 && reduction_.rates[row] > 0 ? -duals_[row] / reduction_.rates[row] : 0;
      prices[link] = weight * prices[link] + (1 - weight) * own;
    }
    return add_cheapest(std::move(prices));
  });
}

void ColumnGeneration::forget_useless_columns() {
  const std::size_t kept = kColumnsPerRow * duals_.size();
  if (variables_.size() < 2 * kept) return;
  std::vector<double> costs;
  for (int index = 1; index <= std::ssize(variables_); ++index) costs.push_back(master_.reduced_cost(index));
  std::vector<double> sorted = costs;
  std::ranges::nth_element(sorted, sorted.begin() + static_cast<std::ptrdiff_t>(kept));
  std::vector<int> forgotten;
  std::vector<Column> remaining;
  for (int index = 0; index < std::ssize(costs); ++index) {
    if (costs[index] > std::max(sorted[kept], kLeastGain)) {
      forgotten.push_back(index + 1);
    } else {
      remaining.push_back(std::move(variables_[index]));
    }
  }
  variables_ = std::move(remaining);
  master_.remove_variables(forgotten);
}

std::optional<Solution> ColumnGeneration::solve(const Effort& effort) {
  if (!master_.solve(effort.seconds_left())) return std::nullopt;
  duals_.resize(reduction_.rates.size() + reduction_.commodities.size());
  for (int row = 0; row < std::ssize(duals_); ++row) duals_[row] = master_.dual(row);
  Solution solution{.nanoseconds = master_.value(0) * unit_nanoseconds_};
  for (int index = 0; index < std::ssize(variables_); ++index) {
    Column& column = variables_[index];
    column.weight = master_.value(index + 1);
    if (column.weight > 0) solution.columns.push_back(column);
  }
  tidy(solution.columns);
  return solution;
}

std::optional<Solution> ColumnGeneration::run(const Effort& effort) {
  std::optional<Solution> best;
  for (int round = 0; round < kMostRounds && !effort.is_spent(); ++round) {
    std::optional<Solution> solution = solve(effort);
    if (!solution) break;
    const double nanoseconds = solution->nanoseconds;
    best = std::move(solution);
    effort.report({"solving", nanoseconds, bound_.nanoseconds});
    if (nanoseconds <= effort.goal(bound_.nanoseconds)) break;
    forget_useless_columns();
    if (!add_improving_columns()) break;
  }
  return best;
}

}  // namespace

std::optional<Solution> solve_exactly(const Problem& problem, const Reduction& reduction, RoutePool& routes,
                                      Bound& bound, std::vector<Column> seeds, const Effort& effort) {
  return ColumnGeneration(problem, reduction, routes, bound, std::move(seeds)).run(effort);
}

}  // namespace shunt::synth
