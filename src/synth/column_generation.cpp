#include "synth/column_generation.hpp"

#include <algorithm>
#include <array>

#include "synth/master.hpp"

namespace shunt::synth {
namespace {

/// The master's own prices jump between extremes. Asking near the best prices so far takes far fewer rounds. Where that
/// finds nothing, the next weight is tried; only the last can show that no column helps.
constexpr std::array kWeightsOfBest{0.8, 0.4, 0.0};
constexpr int kMostRounds = 2000;
constexpr std::size_t kMostColumnsPerRound = 512;

Tree cheapest_tree(const fabric::Arborescences& trees, std::uint32_t root, RoutePool& routes) {
  Tree tree;
  std::vector<std::uint32_t> links;
  for (const std::uint32_t parent : trees.parents(root)) {
    trees.paths_from(parent).route_to(tree.size(), links);
    tree.push_back({parent, routes.intern(links)});
  }
  return tree;
}

struct Pricer {
  /// One for each commodity. Raises the bound if the prices do.
  [[nodiscard]] std::vector<Column> cheapest_columns(std::vector<double> prices) const {
    const std::vector<schedule::Cheapest> by_task = bound.try_prices(problem, std::move(prices));
    std::vector<Column> columns;
    std::vector<std::uint32_t> links;
    for (const Commodity& block : reduction.commodities) {
      const schedule::Cheapest& cheapest = by_task[block.task];
      Column column{static_cast<std::uint32_t>(columns.size()),
                    has_block_for_each_rank(problem.tasks[block.task]) ? block.root : cheapest.root};
      if (cheapest.gathering) column.gathering = cheapest_tree(*cheapest.gathering, column.root, routes);
      if (cheapest.spreading) column.spreading = cheapest_tree(*cheapest.spreading, column.root, routes);
      if (!cheapest.paths.empty()) {
        cheapest.paths[block.root].route_to(block.target, links);
        column.path = routes.intern(links);
      }
      columns.push_back(std::move(column));
    }
    return columns;
  }

  /// Returns whether there was any.
  bool add_improving_columns(Master& master, double weight_of_best) const {
    std::vector<double> prices = bound.prices;
    for (std::size_t link = 0; link < prices.size(); ++link) {
      prices[link] = weight_of_best * prices[link] + (1 - weight_of_best) * master.price(reduction.row_of[link]);
    }
    std::vector<Column> columns = cheapest_columns(std::move(prices));
    std::vector<std::pair<double, std::uint32_t>> gains;
    for (const Column& column : columns) {
      if (const double gain = master.gain(column); gain > kLeastGain) gains.emplace_back(gain, column.commodity);
    }
    std::ranges::sort(gains, std::greater{});
    gains.resize(std::min(gains.size(), kMostColumnsPerRound));
    for (const auto& [gain, commodity] : gains) master.add(std::move(columns[commodity]));
    return !gains.empty();
  }

  const Problem& problem;
  const Reduction& reduction;
  RoutePool& routes;
  Bound& bound;
};

}  // namespace

std::optional<Solution> solve_exactly(const Problem& problem, const Reduction& reduction, RoutePool& routes,
                                      Bound& bound, std::vector<Column> seeds, const Effort& effort) {
  const Pricer pricer{problem, reduction, routes, bound};
  if (seeds.empty()) seeds = pricer.cheapest_columns(bound.prices);
  Master master(reduction, routes, std::move(seeds), bound.nanoseconds);
  std::optional<Solution> best;
  for (int round = 0; round < kMostRounds && !effort.is_spent(); ++round) {
    std::optional<Solution> solution = master.solve(effort.seconds_left());
    if (!solution) break;
    const double nanoseconds = solution->nanoseconds;
    best = std::move(solution);
    effort.report({"solving", nanoseconds, bound.nanoseconds});
    if (nanoseconds <= effort.goal(bound.nanoseconds)) break;
    master.forget_useless_columns();
    if (std::ranges::none_of(kWeightsOfBest,
                             [&](double weight) { return pricer.add_improving_columns(master, weight); }))
      break;
  }
  return best;
}

}  // namespace shunt::synth
