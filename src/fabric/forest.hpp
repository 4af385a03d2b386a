#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fabric/fabric.hpp"

namespace shunt::fabric {

/// Links among which no cycle leaves a choice of route, so that finding one takes no search. Hosts on one rail are so.
class Forest {
 public:
  /// Of the live links that lie on `rail` or on none. Empty if their cables form a cycle.
  static std::optional<Forest> of(const Fabric& fabric, std::optional<std::uint32_t> rail);

  /// Replaces `links` with the route between two nodes. False if there is none.
  bool route(std::uint32_t from, std::uint32_t to, std::vector<std::uint32_t>& links) const;

 private:
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  struct Branch {
    std::uint32_t depth = kNone;
    std::uint32_t parent = kNone;
    std::uint32_t up = kNone;  ///< The links to the parent and from it.
    std::uint32_t down = kNone;
  };

  bool grow(const Fabric& fabric, const std::vector<std::vector<std::uint32_t>>& links_at, std::uint32_t root);

  std::vector<Branch> branches_;  ///< For each node.
};

}  // namespace shunt::fabric
