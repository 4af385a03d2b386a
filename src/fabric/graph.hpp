#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fabric/fabric.hpp"

namespace shunt::fabric {

/// The live links of a fabric as some of its GPUs can use them, laid out for searches.
///
/// The first vertices are those GPUs, in the order given. The others are switches. A route must keep to one rail, so a
/// switch has one vertex for each rail by which it can be reached, and one for routes that have crossed none. Hence
/// several arcs may stand for one link.
class Graph {
 public:
  struct Arc {
    std::uint32_t vertex;  ///< The other end.
    std::uint32_t link;
  };

  /// `gpus` are places among the fabric's GPUs.
  Graph(const Fabric& fabric, std::span<const std::uint32_t> gpus);

  [[nodiscard]] std::uint32_t gpus() const { return gpus_; }
  [[nodiscard]] std::uint32_t vertices() const { return nodes_.size(); }
  [[nodiscard]] bool is_gpu(std::uint32_t vertex) const { return vertex < gpus_; }
  [[nodiscard]] std::uint32_t node_of(std::uint32_t vertex) const { return nodes_[vertex]; }
  [[nodiscard]] std::span<const Arc> leaving(std::uint32_t vertex) const { return leaving_[vertex]; }
  [[nodiscard]] std::span<const Arc> entering(std::uint32_t vertex) const { return entering_[vertex]; }

  /// With every arc turned round. A tree that spreads data in it gathers data in the original.
  [[nodiscard]] Graph reversed() const;

 private:
  std::uint32_t gpus_;
  std::vector<std::uint32_t> nodes_;
  std::vector<std::vector<Arc>> leaving_;
  std::vector<std::vector<Arc>> entering_;
};

/// 0, 1, ... for each of the fabric's GPUs.
std::vector<std::uint32_t> all_gpus(const Fabric& fabric);

/// Throws an Error that names the cut, unless each of the graph's GPUs can reach every other.
void check_connected(const Fabric& fabric, const Graph& graph);

}  // namespace shunt::fabric
