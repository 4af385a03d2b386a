#include "synth/sum_search.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "synth/master.hpp"
#include "synth/prediction.hpp"
#include "synth/sum_designer.hpp"

namespace shunt::synth {
namespace {

using Adders = Style::Adders;

/// Each rank has a column with some three transfers for each rank.
constexpr std::size_t kMostRanks = 512;
/// Beyond this, prices find too few columns in each round to be worth a round's time.
constexpr std::size_t kMostPricedRanks = 128;
constexpr int kMostPricingRounds = 300;
constexpr int kRebalancings = 3;
/// As in column_generation.cpp.
constexpr std::array kWeightsOfBound{0.6, 0.0};
/// What all links together earn besides their prices, so that no route is longer than it need be.
constexpr double kToll = 1e-4;
constexpr Congestion::Curve kCurve{4, 1e-3};
/// For large messages, a step counts as this part of the time.
constexpr double kCostOfStep = 0.003;

class SumSearch {
 public:
  SumSearch(const Problem& problem, const Bound& bound, const Options& options, Order order)
      : problem_(problem),
        bound_(bound),
        options_(options),
        effort_(options.effort),
        order_(order),
        reduction_(reduce_by(problem, {})),
        tree_(problem.fabric, problem.tasks.front()),
        designer_(problem, tree_, routes_) {}

  schedule::Model run() {
    consider(improve(balanced_stars(false).columns, {}));
    if (order_ == Order::any) return std::move(chosen_);
    const bool spreads = problem_.tasks.front().collective == Collective::all_reduce;
    if (!is_done() && can_price()) {
      const Style style{Adders::operands};
      consider(improve(designer_.cheapest(with_tolls(bound_.prices), style), style));
    }
    if (!is_done()) consider(improve(balanced_stars(true).columns, {Adders::star, true}));
    if (!is_done() && can_price()) consider(improve(least_loaded_.columns, {Adders::anywhere, true}));
    if (!is_done() && can_price() && spreads) consider(improve(least_loaded_.columns, {Adders::anywhere, true, true}));
    return std::move(chosen_);
  }

 private:
  [[nodiscard]] bool can_price() const { return tree_.ranks <= kMostPricedRanks && !effort_.is_spent(); }
  [[nodiscard]] bool is_done(const Solution& solution) const {
    return solution.nanoseconds <= effort_.goal(bound_.nanoseconds) || effort_.is_spent();
  }
  [[nodiscard]] bool is_done() const { return is_done(least_loaded_); }

  /// Scales the weights of each commodity to sum to 1.
  [[nodiscard]] Solution timed(std::vector<Column> columns) const {
    tidy(columns);
    Congestion congestion(reduction_, bound_.nanoseconds, kCurve);
    for (const Column& column : columns) put_on(congestion, column);
    return {std::move(columns), congestion.peak() * bound_.nanoseconds};
  }

  void put_on(Congestion& congestion, const Column& column) const {
    congestion.set_amount(bytes_of(column));
    column.for_each_route([&](Route route) { congestion.add(routes_.links(route)); });
  }

  [[nodiscard]] double bytes_of(const Column& column) const {
    return column.weight * reduction_.commodities[column.commodity].bytes;
  }

  /// A star at each rank. Hosts take turns, so that the loads grow evenly.
  Solution balanced_stars(bool relays) {
    Congestion congestion(reduction_, bound_.nanoseconds, kCurve);
    congestion.set_amount(problem_.tasks.front().bytes / tree_.ranks);
    std::vector<Column> columns;
    for (std::size_t place = 0; columns.size() < tree_.ranks; ++place) {
      for (const std::vector<std::uint32_t>& ranks : tree_.hosts) {
        if (place < ranks.size()) columns.push_back(designer_.balanced_star(ranks[place], congestion, relays));
      }
    }
    return timed(std::move(columns));
  }

  /// The same stars with the same weights, each routed again among all the others.
  Solution rebalanced(Solution solution, bool relays) {
    Congestion congestion(reduction_, solution.nanoseconds, kCurve);
    for (const Column& column : solution.columns) put_on(congestion, column);
    for (Column& column : solution.columns) {
      if (effort_.is_spent()) break;
      congestion.set_amount(bytes_of(column));
      column.for_each_route([&](Route route) { congestion.remove(routes_.links(route)); });
      const double weight = column.weight;
      column = designer_.balanced_star(column.root, congestion, relays);
      column.weight = weight;
    }
    return timed(std::move(solution.columns));
  }

  [[nodiscard]] std::vector<double> with_tolls(std::vector<double> prices) const {
    for (std::size_t link = 0; link < prices.size(); ++link) {
      const double rate = problem_.fabric.links()[link].gbytes_per_s;
      if (rate > 0) prices[link] += kToll / (rate * static_cast<double>(prices.size()));
    }
    return prices;
  }

  /// Returns whether there was any.
  bool add_improving_columns(Master& master, Style style, double weight_of_bound) {
    std::vector<double> prices = bound_.prices;
    for (std::size_t link = 0; link < prices.size(); ++link)
      prices[link] = weight_of_bound * prices[link] + (1 - weight_of_bound) * master.price(reduction_.row_of[link]);
    std::vector<Column> columns = designer_.cheapest(with_tolls(std::move(prices)), style);
    std::erase_if(columns, [&](const Column& column) { return master.gain(column) <= kLeastGain; });
    for (const Column& column : columns) master.add(column);
    return !columns.empty();
  }

  Solution improve(std::vector<Column> seeds, Style style) {
    Solution best = timed(std::move(seeds));
    if (is_done(best)) return best;
    Master master(reduction_, routes_, best.columns, bound_.nanoseconds);
    for (int round = 0; round < kMostPricingRounds; ++round) {
      std::optional<Solution> solution = master.solve(effort_.seconds_left());
      if (!solution) break;
      best = std::move(*solution);
      effort_.report({"solving", best.nanoseconds, bound_.nanoseconds});
      if (is_done(best)) break;
      master.forget_useless_columns();
      const auto gains_by = [&](double weight) { return add_improving_columns(master, style, weight); };
      if (style.adders == Adders::star && round < kRebalancings) {
        for (Column& column : rebalanced(best, style.relays).columns) master.add(std::move(column));
      } else if (!can_price() || std::ranges::none_of(kWeightsOfBound, gains_by)) {
        break;
      }
    }
    return best;
  }

  void consider(Solution solution) {
    const ColumnWriter writer = [&](const Column& column, const HopsOf& hops_of) {
      return tree_.transfers(column, hops_of, order_);
    };
    schedule::Model model =
        std::move(emit(problem_, {}, reduction_, routes_, solution.columns, bound_, writer).front());
    std::uint32_t steps = 0;
    for (const schedule::Flow& flow : model.vts.front().flows) steps = std::max(steps, flow.transfers.back().step + 1);
    const double nanoseconds =
        (options_.heeds_latency ? predict_nanoseconds({&model, 1}, problem_.fabric) : solution.nanoseconds) *
        (1 + kCostOfStep * steps);
    if (nanoseconds < chosen_nanoseconds_) {
      chosen_ = std::move(model);
      chosen_nanoseconds_ = nanoseconds;
    }
    if (solution.nanoseconds < least_loaded_.nanoseconds) least_loaded_ = std::move(solution);
  }

  const Problem& problem_;
  const Bound& bound_;
  const Options& options_;
  const Effort& effort_;
  Order order_;
  Reduction reduction_;
  SumTree tree_;
  RoutePool routes_;
  SumDesigner designer_;
  Solution least_loaded_{{}, fabric::kNever};
  schedule::Model chosen_;
  double chosen_nanoseconds_ = fabric::kNever;
};

}  // namespace

void check_summable(const schedule::Task& task) {
  if (task.collective == Collective::reduce) {
    fail(ErrorCode::unsupported,
         "deterministic synthesis of reduce is unsupported, since another root would change the order of additions");
  }
  if (task.gpus.size() > kMostRanks) {
    fail(ErrorCode::unsupported, "deterministic synthesis for {} ranks is unsupported; it takes at most {}",
         task.gpus.size(), kMostRanks);
  }
}

schedule::Model search_sums(const Problem& problem, const Bound& bound, const Options& options, Order order) {
  return SumSearch(problem, bound, options, order).run();
}

}  // namespace shunt::synth
