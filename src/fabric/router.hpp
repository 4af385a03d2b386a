#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "fabric/forest.hpp"
#include "fabric/paths.hpp"

namespace shunt::fabric {

/// Gives routes to transfers that name only their ends and a rail.
///
/// A route passes through as few other GPUs as it can, and then takes the least time for a byte. It uses no other rail,
/// and within a host none at all. Equal routes are spread by a hash, as a network's own would be.
class Router {
 public:
  /// Keeps a reference to `fabric`.
  explicit Router(const Fabric& fabric);

  /// One search serves all routes from a GPU on a rail, or all routes to it. A caller that asks for many with one end
  /// in common says which. Equal routes may be chosen differently from the two ends.
  enum class Anchor : std::uint8_t { sender, receiver };

  /// Replaces `links`. The ends are places among the fabric's GPUs. Throws if there is no route.
  void route(std::uint32_t from, std::uint32_t to, std::uint32_t rail, std::vector<std::uint32_t>& links,
             Anchor anchor = Anchor::sender);

 private:
  bool find(std::uint32_t from, std::uint32_t to, std::optional<std::uint32_t> rail, std::vector<std::uint32_t>& links,
            Anchor anchor);
  const Paths& paths_of(std::uint32_t gpu, std::optional<std::uint32_t> rail, Anchor anchor);

  const Fabric& fabric_;
  /// For each rail and then for none, once it is needed. The inner one is empty if routes take a search.
  std::vector<std::optional<std::optional<Forest>>> forests_;
  std::vector<Graph> graphs_;  ///< For each anchor, once a search is needed.
  std::vector<std::uint32_t> hosts_;
  std::unordered_map<std::uint32_t, Paths> known_;
};

/// The host of each GPU, numbered from 0 in order of their first GPU. One with no host is alone on its own.
std::vector<std::uint32_t> number_hosts(const Fabric& fabric);
/// One more than the highest rail, and at least 1.
std::uint32_t count_rails(const Fabric& fabric);

}  // namespace shunt::fabric
