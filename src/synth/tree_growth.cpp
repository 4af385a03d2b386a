#include "synth/tree_growth.hpp"

#include <queue>

#include "base/fail.hpp"
#include "synth/suppliers.hpp"

namespace shunt::synth {
namespace {

constexpr std::uint32_t kUnreached = 0xffffffff;
/// A switch's links are looked at again only if it has become this much cheaper to reach. It may have thousands.
constexpr double kClearlyCheaper = 0.9;

/// Says which GPU to attach next. Its costs go stale as the tree grows, so they do not choose the edge.
class Frontier {
 public:
  Frontier(const fabric::Graph& graph, const Congestion& congestion)
      : graph_(graph), congestion_(congestion), labels_(graph.vertices(), fabric::kNever) {}

  /// Takes a GPU that has joined the tree, or a switch that has been reached.
  void expand(std::uint32_t vertex, double cost) {
    if (graph_.is_gpu(vertex)) labels_[vertex] = -1;
    for (const auto [head, link] : graph_.leaving(vertex)) {
      const double total = cost + congestion_.cost(link);
      if (total >= labels_[head] * (graph_.is_gpu(head) ? 1 : kClearlyCheaper)) continue;
      labels_[head] = total;
      queue_.emplace(total, head);
    }
  }

  std::uint32_t take_gpu() {
    while (!queue_.empty()) {
      const auto [cost, vertex] = queue_.top();
      queue_.pop();
      if (cost != labels_[vertex]) continue;
      if (graph_.is_gpu(vertex)) return vertex;
      expand(vertex, cost);
    }
    fail(ErrorCode::internal, "a tree was grown in a disconnected fabric");
  }

 private:
  using Entry = std::pair<double, std::uint32_t>;

  const fabric::Graph& graph_;
  const Congestion& congestion_;
  std::vector<double> labels_;  ///< Negative for the GPUs of the tree.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
};

}  // namespace

Tree grow_tree(const fabric::Graph& graph, std::uint32_t root, double depth_cost, Congestion& congestion,
               RoutePool& routes) {
  Tree tree(graph.gpus(), {root});
  std::vector<std::uint32_t> depths(graph.gpus(), kUnreached);
  const auto surcharge = [&](const Supplier& supplier) {
    return depths[supplier.gpu] == kUnreached ? fabric::kNever : depth_cost * depths[supplier.gpu];
  };
  Frontier frontier(graph, congestion);
  SupplierSearch search;
  depths[root] = 0;
  frontier.expand(root, 0);
  for (std::uint32_t count = 1; count < graph.gpus(); ++count) {
    const std::uint32_t gpu = frontier.take_gpu();
    const std::optional<Supplier> supplier = search.find(graph, congestion, gpu, fabric::kNever, surcharge);
    if (!supplier) fail(ErrorCode::internal, "a GPU that was reached has no supplier");
    tree[gpu] = {supplier->gpu, search.route_of(*supplier, routes)};
    congestion.add(routes.links(tree[gpu].route));
    depths[gpu] = depths[supplier->gpu] + 1;
    frontier.expand(gpu, depth_cost * depths[gpu]);
  }
  return tree;
}

}  // namespace shunt::synth
