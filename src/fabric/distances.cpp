#include "fabric/distances.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "fabric/breadth_first.hpp"

namespace shunt::fabric {
namespace {

struct Tally {
  Distances distances;
  std::uint64_t total_length = 0;
  std::uint64_t paths = 0;
  std::uint64_t work = 0;
};

void search_batch(const Graph& graph, std::uint32_t first, Tally& tally) {
  const std::uint32_t count = std::min(kSearchBatch, graph.gpus() - first);
  const auto visit = [&](std::uint32_t vertex, std::uint32_t length, std::uint64_t sources) {
    tally.work += graph.leaving(vertex).size();
    if (!graph.is_gpu(vertex) || length == 0) return;
    tally.paths += std::popcount(sources);
    tally.total_length += std::uint64_t{length} * std::popcount(sources);
    tally.distances.diameter = std::max(tally.distances.diameter, length);
  };
  search_breadth_first(graph.vertices(), first, count, std::bind_front(&Graph::leaving, &graph), visit);
  tally.distances.sources += count;
}

}  // namespace

Distances measure_distances(const Graph& graph, std::uint64_t most_work) {
  const std::uint32_t batches = (graph.gpus() + kSearchBatch - 1) / kSearchBatch;
  // A step near the golden section spreads any number of first batches evenly.
  std::uint32_t step = batches * 5 / 8;
  while (std::gcd(step, batches) != 1) ++step;
  Tally tally;
  for (std::uint32_t index = 0; index < batches && tally.work <= most_work; ++index) {
    search_batch(graph, index * step % batches * kSearchBatch, tally);
  }
  const double pairs = tally.distances.sources * (graph.gpus() - 1.0);
  tally.distances.mean = tally.paths > 0 ? static_cast<double>(tally.total_length) / tally.paths : 0;
  tally.distances.joined = pairs > 0 ? tally.paths / pairs : 1;
  return tally.distances;
}

}  // namespace shunt::fabric
