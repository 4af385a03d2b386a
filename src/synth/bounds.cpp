#include "synth/bounds.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_set>

#include "base/hash.hpp"
#include "schedule/collective.hpp"
#include "synth/column_generation.hpp"
#include "synth/cuts.hpp"

namespace shunt::synth {
namespace {

/// With more classes than this, the programme is too slow to be a first step.
constexpr std::size_t kMostRows = 32;
constexpr std::size_t kMostCommodities = 8192;
constexpr double kClassGap = 1e-6;

/// GPUs and links that colour refinement cannot tell apart.
struct Classes {
  Classes(const Problem& problem, bool heeds_rates) {
    const fabric::Fabric& fabric = problem.fabric;
    for (const fabric::Link& link : fabric.links()) {
      links.push_back(heeds_rates ? std::bit_cast<std::uint64_t>(link.gbytes_per_s) : 0);
    }
    const fabric::Colours nodes = fabric::refine(fabric, colour_by_role(problem), links);
    for (const std::uint32_t node : fabric.gpus()) gpus.push_back(nodes[node]);
    for (std::size_t index = 0; index < links.size(); ++index) {
      const fabric::Link& link = fabric.links()[index];
      links[index] = hash_combine(hash_combine(links[index], nodes[link.from]), nodes[link.to]);
    }
  }

  fabric::Colours gpus;
  fabric::Colours links;
};

/// Returns whether there were few enough classes.
bool price_classes(const Problem& problem, const Classes& classes, Bound& bound, const Effort& effort) {
  if (std::unordered_set(classes.links.begin(), classes.links.end()).size() > kMostRows) return false;
  const Reduction reduction(problem, classes.gpus, classes.links);
  if (reduction.commodities.size() > kMostCommodities) return false;
  const auto report_bound_alone = [&](const Progress& progress) {
    effort.report({"bounding", 0, progress.bound_nanoseconds});
  };
  RoutePool routes;
  solve_exactly(problem, reduction, routes, bound, {}, {kClassGap, effort.deadline, report_bound_alone});
  return true;
}

void price_cuts(const Problem& problem, std::size_t index, const Classes& classes, Bound& bound, const Effort& effort) {
  const schedule::Task& task = problem.tasks[index];
  std::vector<std::uint32_t> sources{task.root};
  std::vector<std::uint32_t> sinks;
  std::unordered_set<std::uint64_t> seen;
  for (std::uint32_t rank = 0; rank < task.gpus.size(); ++rank) {
    if (has_block_for_each_rank(task) && rank != task.root) sources.push_back(rank);
    const bool is_only_source = !has_block_for_each_rank(task) && rank == task.root;
    if (!is_only_source && seen.insert(classes.gpus[task.gpus[rank]]).second) sinks.push_back(rank);
  }
  const bool has_paths = task.collective == Collective::all_to_all;
  if (has_paths || schedule::ends_everywhere(task.collective)) {
    bound.try_prices(problem, tightest_cut(problem.fabric, problem.graphs[index].forward, sources, sinks, effort));
  }
  if (has_paths || schedule::reduces(task.collective)) {
    bound.try_prices(problem, tightest_cut(problem.fabric, problem.graphs[index].backward, sources, sinks, effort));
  }
}

}  // namespace

Bound find_bound(const Problem& problem, const Effort& effort) {
  Bound bound;
  std::vector<double> by_rate;
  for (const fabric::Link& link : problem.fabric.links())
    by_rate.push_back(link.gbytes_per_s > 0 ? 1 / link.gbytes_per_s : 0);
  bound.try_prices(problem, by_rate);

  const Classes alike(problem, true);
  for (std::size_t task = 0; task < problem.tasks.size() && !effort.is_spent(); ++task) {
    price_cuts(problem, task, alike, bound, effort);
    effort.report({"bounding", 0, bound.nanoseconds});
  }
  if (!effort.is_spent() && !price_classes(problem, alike, bound, effort)) {
    price_classes(problem, Classes(problem, false), bound, effort);
  }
  return bound;
}

}  // namespace shunt::synth
