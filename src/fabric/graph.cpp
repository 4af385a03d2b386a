#include "fabric/graph.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace shunt::fabric {
namespace {

constexpr std::uint32_t kNoRail = kMaxRails;

std::vector<bool> reached_from_first(const Graph& graph, bool backwards) {
  std::vector<bool> reached(graph.vertices());
  std::vector<std::uint32_t> pending{0};
  reached[0] = true;
  while (!pending.empty()) {
    const std::uint32_t vertex = pending.back();
    pending.pop_back();
    for (const Graph::Arc& arc : backwards ? graph.entering(vertex) : graph.leaving(vertex)) {
      if (!reached[arc.vertex]) pending.push_back(arc.vertex);
      reached[arc.vertex] = true;
    }
  }
  return reached;
}

/// The dead links that cross from the senders' side to the receivers'.
std::string describe_dead_links(const Fabric& fabric, const std::vector<bool>& on_senders_side) {
  constexpr std::size_t kMostNamed = 8;
  std::vector<std::string> names;
  std::size_t count = 0;
  for (std::uint32_t index = 0; index < fabric.links().size(); ++index) {
    const Link& link = fabric.links()[index];
    if (link.gbytes_per_s > 0 || !on_senders_side[link.from] || on_senders_side[link.to]) continue;
    if (++count <= kMostNamed) names.push_back(fabric.describe_link(index));
  }
  if (count == 0) return "";
  return "; dead links in the cut: " + join(names) +
         (count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "");
}

}  // namespace

Graph::Graph(const Fabric& fabric, std::span<const std::uint32_t> gpus) : gpus_(gpus.size()) {
  std::vector<std::vector<std::uint32_t>> links_from(fabric.nodes().size());
  for (std::uint32_t link = 0; link < fabric.links().size(); ++link) {
    if (fabric.links()[link].gbytes_per_s > 0) links_from[fabric.links()[link].from].push_back(link);
  }
  std::unordered_map<std::uint32_t, std::uint32_t> vertices;
  std::vector<std::uint32_t> rails;
  const auto key = [](std::uint32_t node, std::uint32_t rail) { return node * (kNoRail + 1) + rail; };
  const auto vertex_for = [&](std::uint32_t node, std::uint32_t rail) {
    const auto [entry, is_new] = vertices.try_emplace(key(node, rail), nodes_.size());
    if (is_new) {
      nodes_.push_back(node);
      rails.push_back(rail);
      leaving_.emplace_back();
      entering_.emplace_back();
    }
    return entry->second;
  };
  for (const std::uint32_t gpu : gpus) vertex_for(fabric.gpus()[gpu], kNoRail);
  for (std::uint32_t vertex = 0; vertex < nodes_.size(); ++vertex) {
    for (const std::uint32_t index : links_from[nodes_[vertex]]) {
      const Link& link = fabric.links()[index];
      const std::uint32_t rail = link.rail.value_or(rails[vertex]);
      if (rails[vertex] != kNoRail && rail != rails[vertex]) continue;
      const bool to_gpu = fabric.nodes()[link.to].kind == Kind::gpu;
      if (to_gpu && !vertices.contains(key(link.to, kNoRail))) continue;
      const std::uint32_t head = vertex_for(link.to, to_gpu ? kNoRail : rail);
      leaving_[vertex].push_back({head, index});
      entering_[head].push_back({vertex, index});
    }
  }
}

Graph Graph::reversed() const {
  Graph graph = *this;
  std::swap(graph.leaving_, graph.entering_);
  return graph;
}

std::vector<std::uint32_t> all_gpus(const Fabric& fabric) {
  std::vector<std::uint32_t> gpus(fabric.gpus().size());
  std::iota(gpus.begin(), gpus.end(), 0);
  return gpus;
}

void check_connected(const Fabric& fabric, const Graph& graph) {
  for (const bool backwards : {false, true}) {
    const std::vector<bool> reached = reached_from_first(graph, backwards);
    std::vector<std::uint32_t> senders;
    std::vector<std::uint32_t> receivers;
    for (std::uint32_t gpu = 0; gpu < graph.gpus(); ++gpu) {
      (reached[gpu] != backwards ? senders : receivers).push_back(graph.node_of(gpu));
    }
    if (senders.empty() || receivers.empty()) continue;
    std::vector<bool> on_senders_side(fabric.nodes().size(), backwards);
    for (std::uint32_t vertex = 0; vertex < graph.vertices(); ++vertex) {
      if (reached[vertex]) on_senders_side[graph.node_of(vertex)] = !backwards;
    }
    refuse("the fabric is disconnected: no route leads from {{{}}} to {{{}}}{}", fabric.describe_nodes(senders),
           fabric.describe_nodes(receivers), describe_dead_links(fabric, on_senders_side));
  }
}

}  // namespace shunt::fabric
