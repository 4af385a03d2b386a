#include "fabric/paths.hpp"

#include <algorithm>
#include <queue>

namespace shunt::fabric {

void Paths::search(const Graph& graph, std::uint32_t source, std::span<const double> costs, double relay_cost) {
  source_ = source;
  costs_.assign(graph.vertices(), kNever);
  arrivals_.resize(graph.vertices());
  costs_[source] = 0;
  using Entry = std::pair<double, std::uint32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  queue.emplace(0, source);
  while (!queue.empty()) {
    const auto [cost, vertex] = queue.top();
    queue.pop();
    if (cost > costs_[vertex]) continue;
    const double onward = graph.is_gpu(vertex) && vertex != source ? cost + relay_cost : cost;
    for (const Graph::Arc& arc : graph.leaving(vertex)) {
      const double total = onward + costs[arc.link];
      if (total >= costs_[arc.vertex]) continue;
      costs_[arc.vertex] = total;
      arrivals_[arc.vertex] = {vertex, arc.link};
      if (!graph.is_gpu(arc.vertex) || relay_cost != kNever) queue.emplace(total, arc.vertex);
    }
  }
}

void Paths::route_to(std::uint32_t vertex, std::vector<std::uint32_t>& links) const {
  links.clear();
  for (; vertex != source_; vertex = arrivals_[vertex].vertex) links.push_back(arrivals_[vertex].link);
  std::ranges::reverse(links);
}

}  // namespace shunt::fabric
