#include "synth/cuts.hpp"

#include <algorithm>

#include "fabric/paths.hpp"

namespace shunt::synth {
namespace {

constexpr double kTolerance = 1e-9;

/// Dinic's maximum flow from one extra node, which feeds every source at the same rate.
class Network {
 public:
  Network(const fabric::Fabric& fabric, const fabric::Graph& graph, std::span<const std::uint32_t> sources)
      : feeder_(fabric.nodes().size()), pipes_at_(feeder_ + 1) {
    std::vector<bool> seen(fabric.links().size());
    for (std::uint32_t vertex = 0; vertex < graph.vertices(); ++vertex) {
      for (const auto [head, link] : graph.leaving(vertex)) {
        if (!seen[link]) add(graph.node_of(vertex), graph.node_of(head), fabric.links()[link].gbytes_per_s, link);
        seen[link] = true;
      }
    }
    for (const std::uint32_t source : sources) add(feeder_, graph.node_of(source), 0, 0);
  }

  /// Fills the network, after which the nodes that still have a level are the sources' side of a least cut.
  void saturate(double source_rate, std::uint32_t sink) {
    for (const std::uint32_t pipe : pipes_at_[feeder_]) pipes_[pipe].capacity = source_rate;
    for (Pipe& pipe : pipes_) pipe.room = pipe.capacity;
    negligible_ = kTolerance * source_rate;
    while (find_levels(sink)) {
      next_pipe_.assign(pipes_at_.size(), 0);
      push(feeder_, sink, fabric::kNever);
    }
  }

  struct Cut {
    std::vector<std::uint32_t> links;
    double rate = 0;
    std::uint32_t sources = 0;
  };

  [[nodiscard]] Cut cut() const {
    Cut cut;
    for (std::size_t index = 0; index < pipes_.size(); index += 2) {
      const Pipe& pipe = pipes_[index];
      const std::uint32_t tail = pipes_[index + 1].head;
      if (tail == feeder_) {
        cut.sources += levels_[pipe.head] != 0 ? 1 : 0;
      } else if (levels_[tail] != 0 && levels_[pipe.head] == 0) {
        cut.links.push_back(pipe.link);
        cut.rate += pipe.capacity;
      }
    }
    return cut;
  }

 private:
  /// Pipes come in pairs: a link, and then the way back for what it carries.
  struct Pipe {
    std::uint32_t head;
    std::uint32_t link;
    double capacity;
    double room = 0;
  };

  void add(std::uint32_t tail, std::uint32_t head, double capacity, std::uint32_t link) {
    pipes_at_[tail].push_back(pipes_.size());
    pipes_.push_back({head, link, capacity});
    pipes_at_[head].push_back(pipes_.size());
    pipes_.push_back({tail, link, 0});
  }

  bool find_levels(std::uint32_t sink) {
    levels_.assign(pipes_at_.size(), 0);
    levels_[feeder_] = 1;
    std::vector<std::uint32_t> order{feeder_};
    for (std::size_t next = 0; next < order.size(); ++next) {
      for (const std::uint32_t index : pipes_at_[order[next]]) {
        const Pipe& pipe = pipes_[index];
        if (pipe.room <= negligible_ || levels_[pipe.head] != 0) continue;
        levels_[pipe.head] = levels_[order[next]] + 1;
        order.push_back(pipe.head);
      }
    }
    return levels_[sink] != 0;
  }

  double push(std::uint32_t node, std::uint32_t sink, double offered) {
    if (node == sink) return offered;
    double pushed = 0;
    for (std::uint32_t& next = next_pipe_[node]; next < pipes_at_[node].size(); ++next) {
      const std::uint32_t index = pipes_at_[node][next];
      Pipe& pipe = pipes_[index];
      if (pipe.room <= negligible_ || levels_[pipe.head] != levels_[node] + 1) continue;
      const double amount = push(pipe.head, sink, std::min(offered - pushed, pipe.room));
      pipe.room -= amount;
      pipes_[index ^ 1].room += amount;
      pushed += amount;
      if (offered - pushed <= negligible_) break;
    }
    return pushed;
  }

  std::uint32_t feeder_;
  std::vector<std::vector<std::uint32_t>> pipes_at_;
  std::vector<Pipe> pipes_;
  std::vector<std::uint32_t> levels_;  ///< 0 where no flow can reach.
  std::vector<std::uint32_t> next_pipe_;
  double negligible_ = 0;
};

}  // namespace

// Newton's method: a cut that cannot carry every source's rate gives the next rate to try.
std::vector<double> tightest_cut(const fabric::Fabric& fabric, const fabric::Graph& graph,
                                 std::span<const std::uint32_t> sources, std::span<const std::uint32_t> sinks,
                                 const Effort& effort) {
  Network network(fabric, graph, sources);
  double rate = 0;
  for (const fabric::Link& link : fabric.links()) rate += 2 * link.gbytes_per_s;
  std::vector<std::uint32_t> tightest;
  for (const std::uint32_t sink : sinks) {
    while (tightest.empty() || !effort.is_spent()) {
      network.saturate(rate, graph.node_of(sink));
      Network::Cut cut = network.cut();
      if (cut.sources == 0 || cut.rate >= (1 - kTolerance) * rate * cut.sources) break;
      rate = cut.rate / cut.sources;
      tightest = std::move(cut.links);
    }
  }
  std::vector<double> prices(fabric.links().size());
  for (const std::uint32_t link : tightest) prices[link] = 1;
  return prices;
}

}  // namespace shunt::synth
