#include "workload/cut_bound.hpp"

#include <algorithm>

#include "fabric/disjoint_sets.hpp"
#include "sim/agenda.hpp"

namespace shunt::workload {
namespace {

/// Levels of switches above this count as this one.
constexpr std::uint32_t kTopLevel = 4;

/// The links by when they join groups: those in hosts, then the GPUs' others, and then level by level.
std::vector<std::vector<const fabric::Link*>> links_by_height(const fabric::Fabric& fabric,
                                                              std::span<const std::uint32_t> hosts) {
  std::vector<std::uint32_t> levels(fabric.nodes().size(), kTopLevel);
  for (const std::uint32_t gpu : fabric.gpus()) levels[gpu] = 0;
  for (std::uint32_t level = 1; level < kTopLevel; ++level) {
    for (const fabric::Link& link : fabric.links()) levels[link.to] = std::min(levels[link.to], levels[link.from] + 1);
  }
  std::vector<std::vector<const fabric::Link*>> heights(2 * kTopLevel + 1);
  for (const fabric::Link& link : fabric.links()) {
    const bool is_inside = hosts[link.from] != sim::kNone && hosts[link.from] == hosts[link.to];
    if (link.gbytes_per_s > 0)
      heights[is_inside ? 0 : std::max(levels[link.from] + levels[link.to], 1U)].push_back(&link);
  }
  return heights;
}

/// How long the slowest group needs to take in a byte from every GPU outside it, or to send out one from each of its
/// own.
double slowest_cut(const fabric::Fabric& fabric, fabric::DisjointSets& groups) {
  struct Border {
    std::size_t gpus = 0;
    double in = 0;
    double out = 0;
  };
  std::vector<Border> borders(fabric.nodes().size());
  for (const std::uint32_t gpu : fabric.gpus()) ++borders[groups.leader_of(gpu)].gpus;
  for (const fabric::Link& link : fabric.links()) {
    const std::uint32_t from = groups.leader_of(link.from);
    const std::uint32_t to = groups.leader_of(link.to);
    if (from == to) continue;
    borders[from].out += link.gbytes_per_s;
    borders[to].in += link.gbytes_per_s;
  }
  double slowest = 0;
  for (const Border& border : borders) {
    const std::size_t others = fabric.gpus().size() - border.gpus;
    if (border.gpus == 0 || others == 0) continue;
    slowest =
        std::max({slowest, static_cast<double>(others) / border.in, static_cast<double>(border.gpus) / border.out});
  }
  return slowest;
}

}  // namespace

double all_gather_cut_bound(const fabric::Fabric& fabric, std::span<const std::uint32_t> hosts) {
  fabric::DisjointSets groups(fabric.nodes().size());
  double slowest = slowest_cut(fabric, groups);
  for (const std::vector<const fabric::Link*>& links : links_by_height(fabric, hosts)) {
    for (const fabric::Link* link : links) groups.join(link->from, link->to);
    if (!links.empty()) slowest = std::max(slowest, slowest_cut(fabric, groups));
  }
  return static_cast<double>(fabric.gpus().size()) / slowest;
}

}  // namespace shunt::workload
