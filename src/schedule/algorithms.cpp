#include "schedule/algorithms.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "schedule/collective.hpp"
#include "schedule/patterns.hpp"

namespace shunt::schedule {
namespace {

/// Without a symmetry each owner costs a flow over all ranks, so their number is bounded to keep the schedule small.
constexpr std::uint32_t kMostOwnerHosts = 16;

/// The symmetry that gives every position the part of position 0 once.
std::vector<Rotation> turn_of(const Job& job) {
  if (is_rooted(job.collective) || job.size == 1) return {};
  return {{1, job.size}};
}

/// Position 0 owns the flow: `inward` reduces into it, and `outward` broadcasts from it.
Flow owned_flow(Collective collective, const Pattern& inward, const Pattern& outward) {
  if (collective == Collective::all_reduce) return {.transfers = then(inward, outward)};
  return {.transfers = reduces(collective) ? inward : outward};
}

Flow tree_flow(Collective collective, const Pattern& reduction) {
  return owned_flow(collective, reduction, mirrored(reduction));
}

Flow ring_flow(Collective collective, const std::vector<std::uint32_t>& members, std::uint32_t owner) {
  const std::uint32_t hops = members.size() - 1;
  return owned_flow(collective, ring_walk(members, owner + 1, hops, true), ring_walk(members, owner, hops, false));
}

/// Reduces within each host, all-reduces round a ring of one leader from each host, and broadcasts within each host.
Flow two_level_flow(const Job& job, std::uint32_t owner_host) {
  Pattern gathering;
  std::vector<std::uint32_t> leaders;
  std::uint32_t first = 0;
  for (const std::uint32_t size : job.host_sizes) {
    const std::uint32_t leader = owner_host % size;
    leaders.push_back(first + leader);
    for (std::uint32_t turn = 1; turn < size; ++turn) {
      gathering.push_back({0, first + (leader + turn) % size, first + leader, true});
    }
    first += size;
  }
  const Pattern across = ring_flow(job.collective, leaders, owner_host).transfers;
  return {.transfers = then(then(gathering, across), mirrored(gathering))};
}

}  // namespace

Design ring(const Job& job) {
  std::vector<std::uint32_t> members(job.size);
  std::iota(members.begin(), members.end(), 0);
  return {turn_of(job), {ring_flow(job.collective, members, 0)}};
}

Design double_binary_tree(const Job& job) {
  if (job.size == 1) return {{}, {Flow{}}};
  Design design;
  // The root of a rooted collective stands above both trees, so that it moves the block only once.
  const std::uint32_t first = is_rooted(job.collective) ? 1 : 0;
  for (const std::uint32_t which : {0, 1}) {
    auto [reduction, root] = binary_tree(first, job.size - first, which);
    if (first == 1) reduction = then(reduction, {{0, root, 0, true}});
    design.flows.push_back(tree_flow(job.collective, reduction));
  }
  return design;
}

Design halving_doubling(const Job& job) {
  Design design{turn_of(job), {tree_flow(job.collective, halving_tree(job.size))}};
  if (std::has_single_bit(job.size)) {
    design.symmetry.clear();
    for (std::uint32_t bit = 1; bit < job.size; bit *= 2) design.symmetry.push_back({bit, 2});
  }
  return design;
}

Design direct(const Job& job) {
  const bool from_each = job.collective == Collective::gather;
  const bool to_each = job.collective == Collective::scatter || job.collective == Collective::all_to_all;
  if (!from_each && !to_each) return {turn_of(job), {tree_flow(job.collective, star(job.size))}};

  Design design{turn_of(job), {Flow{}}};
  for (std::uint32_t position = 1; position < job.size; ++position) {
    const std::uint32_t source = from_each ? position : 0;
    const std::uint32_t destination = to_each ? position : 0;
    design.flows.push_back({.source = source, .destination = destination, .transfers = {{0, source, destination}}});
  }
  return design;
}

Design trivance(const Job& job) { return {turn_of(job), {tree_flow(job.collective, trivance_tree(job.size))}}; }

Design recursive_doubling(const Job& job) { return {{}, {{.transfers = butterfly(job.size, 2)}}}; }

Design trivance_latency(const Job& job) { return {{}, {{.transfers = butterfly(job.size, 3)}}}; }

Design two_level(const Job& job) {
  const std::uint32_t hosts = job.host_sizes.size();
  const auto [fewest, most] = std::ranges::minmax(job.host_sizes);
  if (fewest == most) return {{{1, most}, {most, hosts}}, {two_level_flow(job, 0)}};

  Design design;
  for (std::uint32_t owner = 0; owner < std::min(hosts, kMostOwnerHosts); ++owner) {
    design.flows.push_back(two_level_flow(job, owner));
  }
  return design;
}

}  // namespace shunt::schedule
