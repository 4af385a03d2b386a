#include "schedule/bound.hpp"

#include <algorithm>

#include "schedule/collective.hpp"
#include "schedule/task.hpp"

namespace shunt::schedule {

TaskGraphs::TaskGraphs(const fabric::Fabric& fabric, const Task& task)
    : forward(fabric, task.gpus), backward(forward.reversed()) {
  fabric::check_connected(fabric, forward);
}

Cheapest::Cheapest(const Task& task, const TaskGraphs& graphs, std::span<const double> prices) : root(task.root) {
  const std::uint32_t ranks = task.gpus.size();
  const BlockSizes blocks(task);
  if (task.collective == Collective::all_to_all) {
    paths.resize(ranks);
    for (std::uint32_t source = 0; source < ranks; ++source) {
      paths[source].search(graphs.forward, source, prices, 0);
      for (std::uint32_t rank = 0; rank < ranks; ++rank)
        cost += blocks.bytes(source, rank) * paths[source].cost_to(rank);
    }
    return;
  }
  if (ends_everywhere(task.collective)) spreading.emplace(graphs.forward, prices);
  if (reduces(task.collective)) gathering.emplace(graphs.backward, prices);
  const auto cost_at = [&](std::uint32_t rank) {
    return (spreading ? spreading->cost(rank) : 0) + (gathering ? gathering->cost(rank) : 0);
  };
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    if (task.collective == Collective::all_reduce && cost_at(rank) < cost_at(root)) root = rank;
    cost += cost_at(rank);
  }
  if (task.collective == Collective::all_reduce || is_rooted(task.collective)) cost = cost_at(root);
  cost *= blocks.bytes(0, 0);
}

double income(const fabric::Fabric& fabric, std::span<const double> prices) {
  double sum = 0;
  for (std::size_t link = 0; link < prices.size(); ++link) sum += prices[link] * fabric.links()[link].gbytes_per_s;
  return sum;
}

// The prices are first brought into a range where products neither overflow nor lose digits. Any prices will do.
double least_nanoseconds(const Certificate& certificate) {
  constexpr double kNegligible = 1e-100;
  std::vector<double> prices = certificate.prices;
  const double highest = std::ranges::max(prices);
  for (double& price : prices) price = price > 0 && price / highest > kNegligible ? price / highest : 0;
  double cost = 0;
  for (const Task& task : certificate.tasks) cost += Cheapest(task, TaskGraphs(certificate.fabric, task), prices).cost;
  return cost > 0 ? cost / income(certificate.fabric, prices) : 0;
}

}  // namespace shunt::schedule
