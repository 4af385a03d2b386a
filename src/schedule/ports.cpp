#include "schedule/ports.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "fabric/disjoint_sets.hpp"
#include "fabric/router.hpp"

namespace shunt::schedule {
namespace {

using NodeLists = std::vector<std::vector<std::uint32_t>>;

bool is_at_gpu(const fabric::Fabric& fabric, std::uint32_t node) {
  return fabric.nodes()[node].kind == fabric::Kind::gpu;
}

/// For each switch, one that stands for all those that it is linked with, directly or through other switches.
std::vector<std::uint32_t> find_networks(const fabric::Fabric& fabric) {
  fabric::DisjointSets networks(fabric.nodes().size());
  for (const fabric::Link& link : fabric.links()) {
    if (!is_at_gpu(fabric, link.from) && !is_at_gpu(fabric, link.to)) networks.join(link.from, link.to);
  }
  std::vector<std::uint32_t> leaders(fabric.nodes().size());
  for (std::uint32_t node = 0; node < leaders.size(); ++node) leaders[node] = networks.leader_of(node);
  return leaders;
}

/// For each node that is a GPU, the switches at its ports, in the order of the links.
NodeLists find_ports(const fabric::Fabric& fabric, const std::vector<std::uint32_t>& networks) {
  NodeLists ports(fabric.nodes().size());
  std::map<std::uint32_t, std::set<std::uint32_t>> gpus_by_network;
  for (const fabric::Link& link : fabric.links()) {
    if (!is_at_gpu(fabric, link.from) || is_at_gpu(fabric, link.to)) continue;
    ports[link.from].push_back(link.to);
    gpus_by_network[networks[link.to]].insert(link.from);
  }
  for (std::vector<std::uint32_t>& switches : ports) {
    std::erase_if(switches,
                  [&](std::uint32_t node) { return gpus_by_network[networks[node]].size() < fabric.gpus().size(); });
  }
  return ports;
}

bool ports_pair_up(const fabric::Fabric& fabric, const NodeLists& ports, const std::vector<std::uint32_t>& networks) {
  const std::vector<std::uint32_t>& first = ports[fabric.gpus().front()];
  const auto network_of = [&](std::uint32_t node) { return networks[node]; };
  return first.size() >= 2 && first.size() <= fabric::kMaxRails &&
         std::ranges::all_of(fabric.gpus(), [&](std::uint32_t gpu) {
           return std::ranges::equal(ports[gpu], first, {}, network_of, network_of);
         });
}

/// Ranks of one host use no rail, so labels would cut them off from each other if ports were all that they had.
bool hosts_need_no_ports(const fabric::Fabric& fabric, const NodeLists& ports,
                         const std::vector<std::uint32_t>& host_of) {
  std::vector<std::size_t> links_from(fabric.nodes().size());
  for (const fabric::Link& link : fabric.links()) ++links_from[link.from];
  std::vector<std::uint32_t> host_sizes(host_of.size());
  for (const std::uint32_t host : host_of) ++host_sizes[host];
  for (std::size_t rank = 0; rank < host_of.size(); ++rank) {
    const std::uint32_t gpu = fabric.gpus()[rank];
    if (host_sizes[host_of[rank]] > 1 && links_from[gpu] == ports[gpu].size()) return false;
  }
  return true;
}

}  // namespace

std::optional<fabric::Fabric> with_ports_as_rails(const fabric::Fabric& fabric) {
  if (std::ranges::any_of(fabric.links(), [](const fabric::Link& link) { return link.rail.has_value(); }))
    return std::nullopt;
  const std::vector<std::uint32_t> host_of = fabric::number_hosts(fabric);
  if (host_of.empty() || std::ranges::max(host_of) == 0) return std::nullopt;
  const std::vector<std::uint32_t> networks = find_networks(fabric);
  const NodeLists ports = find_ports(fabric, networks);
  if (!ports_pair_up(fabric, ports, networks) || !hosts_need_no_ports(fabric, ports, host_of)) return std::nullopt;

  fabric::Fabric labelled(fabric.name());
  for (const fabric::Node& node : fabric.nodes()) labelled.add_node(node);
  for (fabric::Link link : fabric.links()) {
    for (const auto& [gpu, other] : {std::pair(link.from, link.to), std::pair(link.to, link.from)}) {
      const auto port = std::ranges::find(ports[gpu], other);
      if (port != ports[gpu].end()) link.rail = port - ports[gpu].begin();
    }
    labelled.add_link(link);
  }
  return labelled;
}

}  // namespace shunt::schedule
