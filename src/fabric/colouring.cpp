#include "fabric/colouring.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/hash.hpp"

namespace shunt::fabric {
namespace {

std::size_t count_distinct(Colours colours) {
  std::ranges::sort(colours);
  return std::unique(colours.begin(), colours.end()) - colours.begin();
}

}  // namespace

Colours refine(const Fabric& fabric, Colours nodes, const Colours& links) {
  for (std::size_t classes = count_distinct(nodes);;) {
    // Sums, so that the order of a node's links does not count.
    Colours leaving(nodes.size());
    Colours entering(nodes.size());
    for (std::size_t index = 0; index < links.size(); ++index) {
      const Link& link = fabric.links()[index];
      leaving[link.from] += hash_combine(links[index], nodes[link.to]);
      entering[link.to] += hash_combine(links[index], nodes[link.from]);
    }
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      nodes[node] = hash_combine(hash_combine(nodes[node], leaving[node]), entering[node]);
    }
    const std::size_t refined = count_distinct(nodes);
    if (std::exchange(classes, refined) >= refined) return nodes;
  }
}

Colours colour_by_rank(const Fabric& fabric) {
  Colours colours(fabric.nodes().size());
  for (std::size_t rank = 0; rank < fabric.gpus().size(); ++rank) colours[fabric.gpus()[rank]] = rank + 1;
  return colours;
}

std::vector<std::uint32_t> number_colours(const Colours& colours) {
  std::unordered_map<std::uint64_t, std::uint32_t> known;
  std::vector<std::uint32_t> numbers;
  numbers.reserve(colours.size());
  for (const std::uint64_t colour : colours) numbers.push_back(known.try_emplace(colour, known.size()).first->second);
  return numbers;
}

std::uint64_t hash_wiring(const Fabric& fabric) {
  Colours links;
  for (const Link& link : fabric.links()) {
    links.push_back(hash_combine(link.gbytes_per_s > 0 ? 1 : 0, link.rail.value_or(kMaxRails)));
  }
  std::uint64_t hash = 0;
  for (const std::uint64_t colour : refine(fabric, colour_by_rank(fabric), links)) hash += colour;
  return hash;
}

}  // namespace shunt::fabric
