// Copies of a box, and the network between them.
#pragma once

#include <cstdint>
#include <string_view>

#include "fabric/box.hpp"

namespace shunt::fabric {

enum class Network : std::uint8_t {
  rails,           ///< A switch for each rail.
  one_switch,      ///< The switch "fabric".
  rail_optimised,  ///< A leaf for each rail in each pod of boxes, under spines.
  fat_tree,        ///< Leaves that take the NICs box by box, under spines.
};

Network parse_network(std::string_view word);

struct Cluster {
  int boxes = 1;
  Network network = Network::rails;
  bool labels_rails = true;  ///< A box with more than kMaxRails NICs gets no labels in any case.

  // For networks with spines. Cores are added when a spine has too few ports for all leaves.
  int ports = 64;               ///< Of each switch.
  int leaf_nics = 0;            ///< On each leaf. 0 for as many as its ports allow.
  double oversubscription = 1;  ///< A leaf's rate from its NICs over its rate to the spines.
};

/// GPUs are numbered box by box, and their hosts are hostN. One box has no network.
Fabric make_cluster(const Box& box, const Cluster& cluster);

}  // namespace shunt::fabric
