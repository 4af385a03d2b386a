#include "schedule/placement.hpp"

#include <algorithm>

#include "schedule/checks.hpp"
#include "schedule/limits.hpp"
#include "wire/program.hpp"

namespace shunt::schedule {

Placement place(const Shape& shape) {
  if (shape.ranks < 1 || shape.ranks > static_cast<int>(kMaxRanks) || shape.ranks_per_host < 1 || shape.rails < 1) {
    refuse("a shape needs 1 to {} ranks, and at least one rank a host and one rail", kMaxRanks);
  }
  Placement placement{.rails = static_cast<std::uint32_t>(shape.rails)};
  for (int rank = 0; rank < shape.ranks; ++rank) placement.host_of.push_back(rank / shape.ranks_per_host);
  return placement;
}

void check_fit(const Model& model, const Placement& placement) {
  if (model.ranks != placement.host_of.size()) {
    refuse("schedule '{}' is for {} ranks, but the communicator has {}", model.name, model.ranks,
           placement.host_of.size());
  }
  if (std::ranges::max(placement.host_of) == 0) return;
  for (const VirtualTopology& vt : model.vts) {
    for (const Flow& flow : vt.flows) {
      for (const Transfer& transfer : flow.transfers) {
        if (transfer.from == transfer.to || transfer.rail < placement.rails) continue;
        refuse("schedule '{}' uses rail {}, but the communicator's rails are 0 to {}", model.name, transfer.rail,
               placement.rails - 1);
      }
    }
  }
}

std::vector<std::uint32_t> host_sizes(const Placement& placement) {
  if (placement.host_of.empty() || placement.host_of.size() > kMaxRanks) {
    refuse("a schedule needs 1 to {} ranks, not {}", kMaxRanks, placement.host_of.size());
  }
  if (placement.rails == 0 || placement.rails > wire::kMaxRails) {
    refuse("a schedule needs 1 to {} rails, not {}", wire::kMaxRails, placement.rails);
  }
  std::vector<std::uint32_t> sizes;
  for (const std::uint32_t host : placement.host_of) {
    if (host > sizes.size())
      refuse("hosts must be numbered in order of their first rank, but {} comes before {}", host, sizes.size());
    if (host == sizes.size()) sizes.push_back(0);
    ++sizes[host];
  }
  return sizes;
}

}  // namespace shunt::schedule
