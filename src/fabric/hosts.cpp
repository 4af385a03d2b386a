#include "fabric/hosts.hpp"

#include <algorithm>

#include "base/fail.hpp"

namespace shunt::fabric {

Fabric make_hosts(const Hosts& hosts) {
  if (hosts.host_of.empty()) refuse("a fabric needs at least one rank");
  Fabric fabric("hosts");
  for (std::size_t rank = 0; rank < hosts.host_of.size(); ++rank) {
    fabric.add_gpu(fmt::format("gpu{}", rank), fmt::format("host{}", hosts.host_of[rank]));
  }
  const std::uint32_t first_host = fabric.nodes().size();
  const std::uint32_t count = std::ranges::max(hosts.host_of) + 1;
  for (std::uint32_t host = 0; host < count; ++host) fabric.add_switch(fmt::format("host{}", host));
  for (std::uint32_t rank = 0; rank < hosts.host_of.size(); ++rank) {
    fabric.add_cable({rank, first_host + hosts.host_of[rank], hosts.memory_gbytes_per_s, hosts.memory_latency_us / 2});
  }
  const double nic_latency_us = std::max(hosts.network_latency_us - hosts.memory_latency_us, 0.0) / 2;
  for (std::uint32_t rail = 0; rail < hosts.rails.size() && count > 1; ++rail) {
    const std::uint32_t network = fabric.add_switch(fmt::format("rail{}", rail));
    for (std::uint32_t host = 0; host < count; ++host) {
      fabric.add_cable({first_host + host, network, hosts.rails[rail], nic_latency_us, rail});
    }
  }
  return fabric;
}

}  // namespace shunt::fabric
