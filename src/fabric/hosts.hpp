#pragma once

#include <cstdint>
#include <vector>

#include "fabric/fabric.hpp"

namespace shunt::fabric {

/// Hosts whose ranks share memory and all of the host's NICs. The defaults are what the runtime assumes of a job whose
/// fabric it does not know.
struct Hosts {
  static constexpr double kNicGbytesPerS = 1.25;

  std::vector<std::uint32_t> host_of;         ///< For each rank; hosts are numbered from 0.
  std::vector<double> rails{kNicGbytesPerS};  ///< The rate of every host's NIC on each.
  double memory_gbytes_per_s = 8;             ///< Into one rank, and out of it.
  double network_latency_us = 25;             ///< From rank to rank.
  double memory_latency_us = 0.5;
};

/// Its nodes are gpuN for ranks, and the switches hostN and railN. One host has no rails.
Fabric make_hosts(const Hosts& hosts);

}  // namespace shunt::fabric
