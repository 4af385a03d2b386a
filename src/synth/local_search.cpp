#include "synth/local_search.hpp"

#include <algorithm>
#include <numeric>

#include "base/hash.hpp"
#include "schedule/collective.hpp"
#include "synth/tree_growth.hpp"

namespace shunt::synth {
namespace {

/// While trees grow, a link costs much the same until it is well over. That keeps them low, and settling evens them
/// out.
constexpr Congestion::Curve kGrowingCurve{4, 30};
constexpr Congestion::Curve kShallowCurve{1, 1};
constexpr Congestion::Curve kSettlingCurve{6, 0.03};
/// What a level of depth costs, where a typical link at the goal costs 1. A thrifty tree would rather go a level deeper
/// than cross such a link, but not four.
constexpr double kThriftyDepthCost = 0.3 * kGrowingCurve.linear;
constexpr double kShallowDepthCost = 1e9;
constexpr double kSettlingDepthCost = 0.3 * kSettlingCurve.linear;
/// Settling ends after this many sweeps in a row that close less than this part of the way to the goal.
constexpr int kPatience = 4;
constexpr double kWorthwhile = 0.1;
/// Or this part of the time, since the goal is out of reach if the bound is loose.
constexpr double kAlwaysWorthwhile = 0.002;
/// Prices swing from sweep to sweep. Their mean forgets by this factor.
constexpr double kPriceMemory = 0.9;
/// Pressure grows on the rows that are this near the best peak so far.
constexpr double kNearPeak = 0.98;
/// A part that is split off would take a row half of the way to just under the goal.
constexpr double kUnderGoal = 0.998;

/// One tree can use every link fully only as a chain, and several can be low.
constexpr std::uint32_t kRootedTrees = 8;

double mean_rate_of_priced_links(const fabric::Fabric& fabric, const std::vector<double>& prices) {
  return schedule::income(fabric, prices) / std::accumulate(prices.begin(), prices.end(), 0.0);
}

}  // namespace

LocalSearch::LocalSearch(const Problem& problem, const Reduction& reduction, RoutePool& routes, const Bound& bound,
                         const Effort& effort)
    : problem_(problem),
      reduction_(reduction),
      routes_(routes),
      effort_(effort),
      bound_nanoseconds_(bound.nanoseconds),
      goal_nanoseconds_(effort.goal(bound.nanoseconds)),
      typical_level_per_byte_(static_cast<double>(reduction.rates.size()) /
                              static_cast<double>(reduction.row_of.size()) /
                              (mean_rate_of_priced_links(problem.fabric, bound.prices) * goal_nanoseconds_)),
      congestion_(reduction, goal_nanoseconds_, kGrowingCurve),
      trees_(congestion_, routes),
      paths_(congestion_, routes, reduction.row_of.size()),
      weights_(congestion_, routes),
      mean_prices_(reduction.rates.size()) {}

double LocalSearch::bytes_of(const Column& column) const {
  return column.weight * reduction_.commodities[column.commodity].bytes;
}

template <typename Visit>
void LocalSearch::for_each_tree(Column& column, Visit visit) {
  const std::uint32_t task = reduction_.commodities[column.commodity].task;
  const Collective collective = problem_.tasks[task].collective;
  const double bytes = bytes_of(column);
  const auto target = [&](const fabric::Graph& graph, Tree& tree) {
    return TreeMoves::Target{graph, tree,         column.root,
                             bytes, most_height_, kSettlingDepthCost * bytes * typical_level_per_byte_};
  };
  if (schedule::reduces(collective)) visit(target(problem_.graphs[task].backward, column.gathering));
  if (schedule::ends_everywhere(collective)) visit(target(problem_.graphs[task].forward, column.spreading));
}

std::vector<Column> LocalSearch::plan_columns(std::uint32_t most_trees) const {
  std::vector<Column> columns;
  for (std::uint32_t commodity = 0; commodity < reduction_.commodities.size(); ++commodity) {
    const Commodity& block = reduction_.commodities[commodity];
    const schedule::Task& task = problem_.tasks[block.task];
    if (task.collective != Collective::all_reduce) {
      const std::uint32_t trees = schedule::is_rooted(task.collective) ? std::min(most_trees, kRootedTrees) : 1;
      columns.insert(columns.end(), trees, {commodity, block.root, 1.0 / trees});
      continue;
    }
    const std::uint32_t ranks = task.gpus.size();
    const std::uint32_t roots = std::min(most_trees, ranks);
    for (std::uint32_t index = 0; index < roots; ++index) {
      // Evenly spaced roots would all be on one rail.
      columns.push_back({commodity, index * ranks / roots + index % (ranks / roots), 1.0 / roots});
    }
  }
  return columns;
}

void LocalSearch::place_path(Column& column) {
  const Commodity& block = reduction_.commodities[column.commodity];
  if (problem_.tasks[block.task].collective != Collective::all_to_all || column.path != RoutePool::kEmpty) return;
  column.path = paths_.place(problem_.graphs[block.task].forward, block, bytes_of(column));
}

void LocalSearch::grow(Habit habit, std::uint32_t most_trees) {
  const double depth_cost = typical_level_per_byte_ * (habit == Habit::shallow ? kShallowDepthCost : kThriftyDepthCost);
  congestion_.set_curve(habit == Habit::shallow ? kShallowCurve : kGrowingCurve);
  columns_ = plan_columns(most_trees);
  for (Column& column : columns_) {
    for_each_tree(column, [&](const TreeMoves::Target& target) {
      congestion_.set_amount(target.bytes);
      target.tree = grow_tree(target.graph, target.root, depth_cost * target.bytes, congestion_, routes_);
    });
    place_path(column);
    effort_.report({"growing trees", 0, bound_nanoseconds_});
  }
  finish_start();
}

void LocalSearch::resume(std::vector<Column> columns) {
  columns_ = std::move(columns);
  congestion_.set_curve(kSettlingCurve);
  for (const Column& column : columns_) {
    const double bytes = bytes_of(column);
    column.for_each_link(routes_, [&](std::uint32_t link) {
      const std::uint32_t row = congestion_.row_of(link);
      congestion_.raise(row, bytes * congestion_.level_per_byte(row));
    });
  }
  most_height_ = height_of(columns_) + 1;
  for (Column& column : columns_) mend(column);
  finish_start();
}

void LocalSearch::mend(Column& column) {
  place_path(column);
  for_each_tree(column, [&](TreeMoves::Target target) {
    for (; target.most_height < 2 * target.tree.size(); target.most_height *= 2) {
      if (trees_.mend(target)) return;
    }
    congestion_.set_amount(target.bytes);
    for (const Edge& edge : target.tree) congestion_.remove(routes_.links(edge.route));
    target.tree = grow_tree(target.graph, target.root, target.depth_cost, congestion_, routes_);
  });
}

void LocalSearch::finish_start() {
  most_height_ = height_of(columns_);
  congestion_.set_curve(kSettlingCurve);
  keep_if_best();
}

void LocalSearch::keep_if_best() {
  const double nanoseconds = congestion_.peak() * goal_nanoseconds_;
  if (best_.columns.empty() || nanoseconds < best_.nanoseconds) best_ = {columns_, nanoseconds};
  effort_.report({"moving edges", best_.nanoseconds, bound_nanoseconds_});
}

void LocalSearch::move_edges() {
  // Each sweep starts elsewhere, or the first columns would take every opening.
  const std::uint64_t start = hash_combine(0, ++sweeps_);
  paths_.forget();
  for (std::size_t step = 0; step < columns_.size() && !effort_.is_spent(); ++step) {
    Column& column = columns_[(start % columns_.size() + step) % columns_.size()];
    for_each_tree(column, [&](const TreeMoves::Target& target) {
      trees_.relieve(target, hash_combine(start, step) % target.tree.size());
    });
    const Commodity& block = reduction_.commodities[column.commodity];
    paths_.relieve(problem_.graphs[block.task].forward, block, bytes_of(column), column.path);
  }
}

void LocalSearch::move_weights() {
  for (auto begin = columns_.begin(); begin != columns_.end() && !effort_.is_spent();) {
    const auto end =
        std::find_if(begin, columns_.end(), [&](const Column& other) { return other.commodity != begin->commodity; });
    if (end - begin > 1) weights_.balance({begin, end}, reduction_.commodities[begin->commodity].bytes);
    begin = end;
  }
  std::erase_if(columns_, [](const Column& column) { return column.weight == 0; });
}

bool LocalSearch::has_gained_on(double& nanoseconds) const {
  const double least = std::min(kWorthwhile * (nanoseconds - goal_nanoseconds_), kAlwaysWorthwhile * nanoseconds);
  if (nanoseconds - best_.nanoseconds <= least) return false;
  nanoseconds = best_.nanoseconds;
  return true;
}

bool LocalSearch::settle() {
  const auto is_over = [&] { return best_.nanoseconds <= goal_nanoseconds_ || effort_.is_spent(); };
  double to_beat = best_.nanoseconds;
  for (int idle = 0; idle < kPatience && !is_over(); ++idle) {
    move_edges();
    if (congestion_.peak() > 1) move_weights();
    keep_if_best();
    average_prices();
    congestion_.press(std::max(1.0, best_.nanoseconds / goal_nanoseconds_ * kNearPeak));
    if (has_gained_on(to_beat)) idle = -1;
  }
  return is_over();
}

// For each row that is over, one of the heaviest columns on it gives up a part, which can then move by itself.
void LocalSearch::split() {
  std::vector<std::size_t> order(columns_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) { return bytes_of(columns_[index]); });
  std::vector<bool> is_served(congestion_.rows());
  for (const std::size_t index : order) {
    double excess_bytes = 0;
    columns_[index].for_each_link(routes_, [&](std::uint32_t link) {
      const std::uint32_t row = congestion_.row_of(link);
      if (congestion_.level(row) <= 1 || is_served[row]) return;
      is_served[row] = true;
      excess_bytes = std::max(excess_bytes, (congestion_.level(row) - kUnderGoal) / congestion_.level_per_byte(row));
    });
    if (excess_bytes == 0) continue;
    Column part = columns_[index];
    part.weight *= std::min(excess_bytes / bytes_of(part), 1.0) / 2;
    columns_[index].weight -= part.weight;
    columns_.push_back(std::move(part));
  }
  std::ranges::stable_sort(columns_, {}, &Column::commodity);
}

void LocalSearch::average_prices() {
  std::vector<double> slopes(congestion_.rows());
  for (std::uint32_t row = 0; row < slopes.size(); ++row)
    slopes[row] = congestion_.steep_slope(row, congestion_.level(row));
  const double sum = std::accumulate(slopes.begin(), slopes.end(), 0.0);
  for (std::uint32_t row = 0; row < slopes.size() && sum > 0; ++row) {
    mean_prices_[row] = kPriceMemory * mean_prices_[row] + slopes[row] / sum * congestion_.level_per_byte(row);
  }
}

std::vector<double> LocalSearch::prices() const {
  std::vector<double> prices;
  prices.reserve(reduction_.row_of.size());
  for (const std::uint32_t row : reduction_.row_of) prices.push_back(mean_prices_[row]);
  return prices;
}

}  // namespace shunt::synth
