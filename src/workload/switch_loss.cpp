#include "workload/switch_loss.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <optional>

#include "fabric/breadth_first.hpp"
#include "sim/agenda.hpp"

namespace shunt::workload {
namespace {

/// Arcs times batches, for all lost switches together, unless that leaves fewer than the second.
constexpr std::size_t kLossWork = 1U << 17;
constexpr std::size_t kFewestLosses = 6;

struct PathTally {
  double pairs = 0;
  double length = 0;
};

void count_paths(const fabric::Graph& graph, std::uint32_t lost_node, PathTally& tally) {
  const auto arcs_of = [&](std::uint32_t vertex) {
    return graph.node_of(vertex) == lost_node ? std::span<const fabric::Graph::Arc>() : graph.leaving(vertex);
  };
  for (std::uint32_t first = 0; first < graph.gpus(); first += fabric::kSearchBatch) {
    fabric::search_breadth_first(graph.vertices(), first, std::min(fabric::kSearchBatch, graph.gpus() - first), arcs_of,
                                 [&](std::uint32_t vertex, std::uint32_t length, std::uint64_t sources) {
                                   if (!graph.is_gpu(vertex) || length == 0) return;
                                   const double pairs = std::popcount(sources);
                                   tally.pairs += pairs;
                                   tally.length += pairs * length;
                                 });
  }
}

/// Bit b is set if GPU 0 reaches all GPUs, or all reach it, without the switch `lost[b]`.
std::uint64_t find_dispensable(const fabric::Graph& graph, std::span<const std::uint32_t> lost, std::size_t nodes,
                               bool backwards) {
  std::vector<std::uint64_t> blocked(nodes);
  for (std::size_t bit = 0; bit < lost.size(); ++bit) blocked[lost[bit]] = std::uint64_t{1} << bit;
  std::vector<std::uint64_t> reached(graph.vertices());
  reached[0] = ~std::uint64_t{0};
  for (std::vector<std::uint32_t> changed{0}; !changed.empty();) {
    const std::uint32_t vertex = changed.back();
    changed.pop_back();
    for (const fabric::Graph::Arc& arc : backwards ? graph.entering(vertex) : graph.leaving(vertex)) {
      const std::uint64_t fresh = reached[vertex] & ~blocked[graph.node_of(arc.vertex)] & ~reached[arc.vertex];
      reached[arc.vertex] |= fresh;
      if (fresh != 0) changed.push_back(arc.vertex);
    }
  }
  return std::accumulate(reached.begin(), reached.begin() + graph.gpus(), ~std::uint64_t{0}, std::bit_and());
}

/// One without which some GPU cannot reach another.
std::optional<std::uint32_t> find_vital(const fabric::Graph& graph, std::span<const std::uint32_t> switches,
                                        std::size_t nodes) {
  for (std::size_t first = 0; first < switches.size(); first += fabric::kSearchBatch) {
    const auto lost = switches.subspan(first, std::min<std::size_t>(fabric::kSearchBatch, switches.size() - first));
    const std::size_t bit =
        std::countr_one(find_dispensable(graph, lost, nodes, false) & find_dispensable(graph, lost, nodes, true));
    if (bit < lost.size()) return lost[bit];
  }
  return std::nullopt;
}

}  // namespace

SwitchLoss lose_each_switch(const fabric::Graph& graph, std::span<const std::uint32_t> hosts) {
  std::vector<bool> is_used(hosts.size());
  std::size_t arcs = 1;
  for (std::uint32_t vertex = 0; vertex < graph.vertices(); ++vertex) {
    is_used[graph.node_of(vertex)] = true;
    arcs += graph.leaving(vertex).size();
  }
  std::vector<std::uint32_t> switches;
  for (std::uint32_t node = 0; node < hosts.size(); ++node) {
    if (is_used[node] && hosts[node] == sim::kNone) switches.push_back(node);
  }
  const std::size_t batches = (graph.gpus() + fabric::kSearchBatch - 1) / fabric::kSearchBatch;
  std::size_t tries = std::min(switches.size(), std::max(kLossWork / (arcs * batches), kFewestLosses));
  PathTally tally;
  for (std::size_t index = 0; index < tries; ++index) {
    count_paths(graph, switches[(2 * index + 1) * switches.size() / (2 * tries)], tally);
  }
  const double pairs_of_a_try = static_cast<double>(graph.gpus()) * (graph.gpus() - 1);
  const bool may_miss_a_cut = tries < switches.size() && tally.pairs == static_cast<double>(tries) * pairs_of_a_try;
  if (const auto vital = may_miss_a_cut ? find_vital(graph, switches, hosts.size()) : std::nullopt) {
    count_paths(graph, *vital, tally);
    ++tries;
  }
  if (tries == 0) count_paths(graph, sim::kNone, tally);
  const double pairs = static_cast<double>(std::max<std::size_t>(tries, 1)) * pairs_of_a_try;
  return {tally.pairs > 0 ? tally.length / tally.pairs : 0, pairs > 0 ? 1 - tally.pairs / pairs : 0,
          static_cast<std::uint32_t>(tries)};
}

}  // namespace shunt::workload
