#pragma once

#include <cstdint>
#include <span>

#include "fabric/fabric.hpp"

namespace shunt::workload {

/// No all-gather has a higher algbw, in GB/s. It tries only the cuts around each GPU, each host, and each group that
/// the switches up to some level hold together, so synthesis may prove a lower bound.
/// `hosts` is from sim::hosts_of_nodes.
double all_gather_cut_bound(const fabric::Fabric& fabric, std::span<const std::uint32_t> hosts);

}  // namespace shunt::workload
