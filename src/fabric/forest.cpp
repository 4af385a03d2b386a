#include "fabric/forest.hpp"

#include <algorithm>

namespace shunt::fabric {

std::optional<Forest> Forest::of(const Fabric& fabric, std::optional<std::uint32_t> rail) {
  std::vector<std::vector<std::uint32_t>> links_at(fabric.nodes().size());
  for (std::uint32_t index = 0; index < fabric.links().size(); ++index) {
    const Link& link = fabric.links()[index];
    if (link.gbytes_per_s == 0 || (link.rail && link.rail != rail)) continue;
    links_at[link.from].push_back(index);
    links_at[link.to].push_back(index);
  }
  Forest forest;
  forest.branches_.resize(links_at.size());
  for (std::uint32_t root = 0; root < links_at.size(); ++root) {
    if (forest.branches_[root].depth == kNone && !forest.grow(fabric, links_at, root)) return std::nullopt;
  }
  return forest;
}

bool Forest::grow(const Fabric& fabric, const std::vector<std::vector<std::uint32_t>>& links_at, std::uint32_t root) {
  branches_[root].depth = 0;
  for (std::vector<std::uint32_t> pending{root}; !pending.empty();) {
    const std::uint32_t node = pending.back();
    pending.pop_back();
    for (const std::uint32_t index : links_at[node]) {
      const Link& link = fabric.links()[index];
      const std::uint32_t other = link.from == node ? link.to : link.from;
      if (other == branches_[node].parent) continue;
      Branch& child = branches_[other];
      if (child.depth == kNone) {
        child = {branches_[node].depth + 1, node};
        pending.push_back(other);
      }
      if (child.parent != node) return false;
      (link.from == node ? child.down : child.up) = index;
    }
  }
  return true;
}

bool Forest::route(std::uint32_t from, std::uint32_t to, std::vector<std::uint32_t>& links) const {
  links.clear();
  std::uint32_t top = to;
  while (from != top) {
    const bool climbs = branches_[from].depth >= branches_[top].depth;
    if ((climbs ? branches_[from].up : branches_[top].down) == kNone) return false;
    if (climbs) links.push_back(branches_[from].up);
    std::uint32_t& deeper = climbs ? from : top;
    deeper = branches_[deeper].parent;
  }
  const std::ptrdiff_t ascent = std::ssize(links);
  for (; to != top; to = branches_[to].parent) links.push_back(branches_[to].down);
  std::reverse(links.begin() + ascent, links.end());
  return true;
}

}  // namespace shunt::fabric
