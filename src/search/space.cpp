#include "search/space.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "fabric/cabling.hpp"
#include "fabric/disjoint_sets.hpp"

namespace shunt::search {
namespace {

std::uint64_t count_whole(double rate, double unit) {
  return static_cast<std::uint64_t>(std::min(rate / unit + 1e-9, 1e9));
}

std::uint64_t usable_ports(const Space& space, const fabric::Usage& limit) {
  return std::min(limit.ports, count_whole(limit.gbytes_per_s, space.slowest_port));
}

/// The option that keeps a "gpu" or a "switch" from having more ports, with its value.
std::string binding_option(const Space& space, std::string_view node, const fabric::Usage& limit) {
  if (usable_ports(space, limit) == limit.ports) return fmt::format("--{}-ports {}", node, limit.ports);
  return fmt::format("--{}-rate {} GB/s", node, limit.gbytes_per_s);
}

void check_hardware(const Space& space) {
  check_limit(space.gpus, kMostGpus, "GPUs");
  fabric::validate(space.make_bare());
  if (space.gpus <= (space.host.nvlink_gbytes_per_s > 0 ? space.host.gpus : 1)) {
    refuse("--gpus {} binds: one host needs no network", space.gpus);
  }
  if (space.most_rate_factor() == 0) {
    refuse("--fastest-port {} GB/s binds: the slowest port has {} GB/s", space.fastest_port, space.slowest_port);
  }
  if (usable_ports(space, space.limits.of_gpu) < 1) {
    refuse("{} binds: a GPU needs a port of at least {} GB/s", binding_option(space, "gpu", space.limits.of_gpu),
           space.slowest_port);
  }
  if (usable_ports(space, space.limits.of_switch) < 2) {
    refuse("{} binds: a switch needs two ports of at least {} GB/s",
           binding_option(space, "switch", space.limits.of_switch), space.slowest_port);
  }
}

fabric::Layer make_line(std::uint32_t nodes) {
  if (nodes == 1) return {};
  return {.nodes = nodes, .dimensions = {fabric::make_ring({nodes}, 0, 1)}, .is_mesh = true};
}

/// The ways to connect GPUs with no cable to spare.
std::vector<fabric::Design> list_skeletons(const Space& space) {
  std::vector<fabric::Design> designs(2, space.make_bare());
  designs[0].layers[0] = make_line(space.gpus);
  // GPU x is cabled to GPU 1 - x, so each host has two neighbours and NVLink leads on.
  designs[1].layers[0].dimensions = {{space.gpus, 1, {{0, {space.gpus - 1}, 1}}}};
  for (const std::uint32_t leaves : divisors_of(space.gpus)) {
    fabric::Design& design = designs.emplace_back(space.make_bare());
    design.layers.push_back(make_line(leaves));
    design.joins.push_back({0, 1, leaves, leaves});
  }
  return designs;
}

}  // namespace

std::uint32_t Space::most_rate_factor() const {
  return std::min<std::uint64_t>(count_whole(fastest_port, slowest_port), fabric::kMaxRateFactor);
}

fabric::Design Space::make_bare() const {
  return {.host = host, .unit_gbytes_per_s = slowest_port, .layers = {{gpus}}};
}

double Space::cost_of(const fabric::Design& design) const {
  return fabric::make_bill(fabric::count_hardware(design), prices).total();
}

bool Space::can_build(const fabric::Design& design) const {
  const auto is_too_fast = [&](const auto& part) { return part.rate_factor > most_rate_factor(); };
  return std::ranges::none_of(design.layers, is_too_fast) && std::ranges::none_of(design.joins, is_too_fast) &&
         !fabric::find_excess(design, limits);
}

bool serves_all_gpus(const fabric::Fabric& fabric) {
  fabric::DisjointSets islands(fabric.nodes().size());
  for (const fabric::Link& link : fabric.links()) islands.join(link.from, link.to);
  const std::uint32_t first = islands.leader_of(fabric.gpus().front());
  const auto is_apart = [&](std::uint32_t gpu) { return islands.leader_of(gpu) != first; };
  if (std::ranges::any_of(fabric.gpus(), is_apart)) return false;
  const std::vector<std::uint64_t> ports = fabric::count_ports(fabric);
  return std::ranges::all_of(fabric.gpus(), [&](std::uint32_t gpu) { return ports[gpu] > 0; });
}

fabric::Design find_cheapest(const Space& space) {
  check_hardware(space);
  std::optional<fabric::Design> cheapest;
  for (const fabric::Design& design : list_skeletons(space)) {
    if (!space.can_build(design) || (cheapest && space.cost_of(design) >= space.cost_of(*cheapest))) continue;
    if (serves_all_gpus(fabric::make_fabric(design))) cheapest = design;
  }
  if (!cheapest) {
    refuse("{} and {} bind: GPUs with one port and switches with two cannot join {} GPUs",
           binding_option(space, "switch", space.limits.of_switch), binding_option(space, "gpu", space.limits.of_gpu),
           space.gpus);
  }
  if (space.max_cost && space.cost_of(*cheapest) > *space.max_cost) {
    refuse("--max-cost {} binds: the barest network for {} GPUs costs ${}", *space.max_cost, space.gpus,
           space.cost_of(*cheapest));
  }
  return *cheapest;
}

std::vector<std::uint32_t> divisors_of(std::uint32_t number) {
  std::vector<std::uint32_t> divisors;
  for (std::uint32_t small = 1; small <= number / small; ++small) {
    if (number % small != 0) continue;
    divisors.push_back(small);
    if (small != number / small) divisors.push_back(number / small);
  }
  std::ranges::sort(divisors);
  return divisors;
}

}  // namespace shunt::search
