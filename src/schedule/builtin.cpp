#include "schedule/builtin.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.hpp"
#include "schedule/algorithms.hpp"
#include "schedule/checks.hpp"
#include "schedule/collective.hpp"
#include "schedule/symmetry.hpp"

namespace shunt::schedule {
namespace {

struct Algorithm {
  std::string_view name;
  Design (*design)(const Job&);
  bool (*serves)(Collective);
};

bool is_all_reduce(Collective collective) { return collective == Collective::all_reduce; }
/// Whether the collective is a reduction to owners, a broadcast from them, or both.
bool has_owners(Collective collective) { return reduces(collective) || ends_everywhere(collective); }
bool has_all_as_owners(Collective collective) { return has_owners(collective) && !is_rooted(collective); }
bool has_one_block(Collective collective) {
  return has_owners(collective) && !keyed_by_source(collective) && !keyed_by_destination(collective);
}

/// In order of preference, for placements on which several come to the same transfers.
constexpr std::array<Algorithm, 8> kAlgorithms{{
    {"ring", ring, has_owners},
    {"two_level", two_level, is_all_reduce},
    {"recursive_doubling", recursive_doubling, is_all_reduce},
    {"halving_doubling", halving_doubling, has_all_as_owners},
    {"direct", direct, has_schedules},
    {"tree", double_binary_tree, has_one_block},
    {"trivance", trivance, has_all_as_owners},
    {"trivance_latency", trivance_latency, is_all_reduce},
}};

const Algorithm& find_algorithm(std::string_view name, Collective collective) {
  if (!has_schedules(collective)) refuse("{}", describe_unscheduled(name_of(collective)));
  std::string spelling = to_lower(trim(name));
  std::ranges::replace(spelling, '-', '_');
  for (const Algorithm& algorithm : kAlgorithms) {
    if (algorithm.name == spelling && algorithm.serves(collective)) return algorithm;
  }
  refuse("{} has no built-in algorithm \"{}\"; it has {}", name_of(collective), name, join(algorithms_for(collective)));
}

/// The ranks, host by host. Empty if they already lie so.
std::vector<std::uint32_t> order_by_host(const Placement& placement) {
  if (std::ranges::is_sorted(placement.host_of)) return {};
  std::vector<std::uint32_t> order(placement.host_of.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t rank) { return placement.host_of[rank]; });
  return order;
}

std::vector<std::uint32_t> shares_by_position(const Model& model, const std::vector<std::uint32_t>& owner_shares) {
  if (model.name != "direct" || model.collective != Collective::all_reduce) {
    refuse("only the direct all_reduce takes owner shares, not the {} {}", model.name, name_of(model.collective));
  }
  if (owner_shares.size() != model.ranks) {
    refuse("there are {} owner shares for {} ranks", owner_shares.size(), model.ranks);
  }
  if (std::ranges::max(owner_shares) == 0) refuse("every owner share is 0");
  std::vector<std::uint32_t> shares(model.ranks);
  for (std::uint32_t position = 0; position < model.ranks; ++position) {
    shares[position] = owner_shares[rank_at(model, position)];
  }
  return shares;
}

}  // namespace

std::vector<std::string> algorithms_for(Collective collective) {
  std::vector<std::string> names;
  for (const Algorithm& algorithm : kAlgorithms) {
    if (algorithm.serves(collective)) names.emplace_back(algorithm.name);
  }
  return names;
}

Model make_builtin(std::string_view algorithm, Collective collective, const Placement& placement,
                   const std::vector<std::uint32_t>& owner_shares) {
  const Algorithm& chosen = find_algorithm(algorithm, collective);
  const Job job{collective, static_cast<std::uint32_t>(placement.host_of.size()), host_sizes(placement)};
  Design design = chosen.design(job);
  std::erase_if(design.symmetry, [](const Rotation& rotation) { return rotation.count == 1; });

  Model model{std::string(chosen.name), collective, job.size, design.symmetry, order_by_host(placement), {}};
  if (!owner_shares.empty()) design.flows.front().copy_shares = shares_by_position(model, owner_shares);
  for (std::uint32_t rail = 0; rail < (job.host_sizes.size() > 1 ? placement.rails : 1); ++rail) {
    model.vts.push_back(on_rail({1, design.flows}, rail));
  }
  return model;
}

}  // namespace shunt::schedule
