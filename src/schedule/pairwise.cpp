#include "schedule/pairwise.hpp"

#include <algorithm>

#include "schedule/checks.hpp"
#include "schedule/limits.hpp"
#include "schedule/patterns.hpp"
#include "schedule/symmetry.hpp"

namespace shunt::schedule {
namespace {

/// Enough to even out the hosts' loads, in a collective of one block.
constexpr std::size_t kMostTrees = 64;

template <typename Sum, typename Add>
Sum add_in_pairs(std::vector<Sum> sums, Add add) {
  for (std::size_t distance = 1; distance < sums.size(); distance *= 2) {
    for (std::size_t left = 0; left + distance < sums.size(); left += 2 * distance) {
      sums[left] = add(sums[left], sums[left + distance]);
    }
  }
  return sums.front();
}

/// `term(rank)` gives a rank's contribution.
template <typename Term, typename Add>
auto add_all(const Placement& placement, Term term, Add add) {
  using Sum = decltype(term(0));
  std::vector<std::vector<Sum>> terms(host_sizes(placement).size());
  for (std::uint32_t rank = 0; rank < placement.host_of.size(); ++rank)
    terms[placement.host_of[rank]].push_back(term(rank));
  std::vector<Sum> hosts;
  hosts.reserve(terms.size());
  for (std::vector<Sum>& on_host : terms) hosts.push_back(add_in_pairs(std::move(on_host), add));
  return add_in_pairs(std::move(hosts), add);
}

/// Makes one tree after another. Each addition goes to whichever of its two holders has had fewer so far.
class Planter {
 public:
  Planter(Collective collective, const Placement& placement)
      : collective_(collective),
        placement_(placement),
        ranks_(placement.host_of.size()),
        rank_loads_(ranks_),
        host_loads_(ranks_) {}

  /// Positions are ranks. `owner` is where the sum must end, which is nowhere in an all-reduce.
  Pattern plant(std::optional<std::uint32_t> owner) {
    pattern_.clear();
    const Sum whole = add_all(
        placement_, [](std::uint32_t rank) { return Sum{rank}; },
        [&](const Sum& left, const Sum& right) { return add(left, right, owner); });
    if (owner && whole.holder != *owner) pattern_.push_back({whole.steps, whole.holder, *owner});
    std::ranges::stable_sort(pattern_, {}, &Transfer::step);
    return owner ? pattern_ : then(pattern_, mirrored(pattern_));
  }

 private:
  struct Sum {
    std::uint32_t holder;
    std::uint32_t steps = 0;
    std::uint32_t terms = 1;
  };

  Sum add(const Sum& left, const Sum& right, std::optional<std::uint32_t> owner) {
    const bool is_last = left.terms + right.terms == ranks_;
    const bool is_local = placement_.host_of[left.holder] == placement_.host_of[right.holder];
    const auto load = [&](std::uint32_t rank) -> std::uint32_t& {
      return is_local ? rank_loads_[rank] : host_loads_[placement_.host_of[rank]];
    };
    // The root of a reduce must receive every sum, so it is spared the other additions between hosts.
    const auto reluctance = [&](std::uint32_t rank) -> std::int64_t {
      if (rank != owner) return load(rank);
      return collective_ != Collective::reduce || is_last || is_local ? -1 : std::int64_t{UINT32_MAX};
    };
    const bool left_adds = reluctance(left.holder) <= reluctance(right.holder);
    const std::uint32_t adder = left_adds ? left.holder : right.holder;
    // The last to add in an all-reduce need not be sent the result, so that costs its NICs nothing.
    if (owner || !is_last || is_local) ++load(adder);
    const std::uint32_t step = std::max(left.steps, right.steps);
    pattern_.push_back({step, left_adds ? right.holder : left.holder, adder, true});
    return {adder, step + 1, left.terms + right.terms};
  }

  Collective collective_;
  const Placement& placement_;
  std::uint32_t ranks_;
  std::vector<std::uint32_t> rank_loads_;
  std::vector<std::uint32_t> host_loads_;
  Pattern pattern_;
};

void put_root_first(std::uint32_t root, std::vector<Flow>& flows, Model& model) {
  for (std::uint32_t position = 0; position < model.ranks; ++position)
    model.rank_order.push_back((position + root) % model.ranks);
  for (Flow& flow : flows) {
    for (Transfer& transfer : flow.transfers) {
      transfer.from = (transfer.from + model.ranks - root) % model.ranks;
      transfer.to = (transfer.to + model.ranks - root) % model.ranks;
    }
  }
}

}  // namespace

// A copy renames the positions of the flow as written, so it adds in the same order if each rotation keeps the tree.
bool adds_pairwise(const Verified& verified, const Placement& placement) {
  const Model& model = verified.model();
  std::vector<std::uint32_t> positions(model.ranks);
  for (std::uint32_t position = 0; position < model.ranks; ++position) positions[rank_at(model, position)] = position;
  const auto is_its_order = [&](const Rotation& rotation) {
    const Symmetry symmetry(model.ranks, {rotation});
    const auto term = [&](std::uint32_t rank) -> std::uint64_t { return symmetry.shift(positions[rank], 1); };
    return add_all(placement, term, name_sum) == verified.order_of_additions();
  };
  return is_its_order({}) && std::ranges::all_of(model.symmetry, is_its_order);
}

Model make_pairwise(Collective collective, const Placement& placement, std::uint32_t root) {
  const std::uint32_t ranks = placement.host_of.size();
  const std::size_t vts = host_sizes(placement).size() > 1 ? placement.rails : 1;
  const bool scatters = collective == Collective::reduce_scatter;
  const std::size_t room = kMaxTransfers / (vts * ranks * (collective == Collective::all_reduce ? 2 : 1));
  if (scatters && room < ranks) {
    fail(ErrorCode::unsupported,
         "a deterministic reduce_scatter on {} ranks and {} rails is unsupported, unless the hosts and the ranks on "
         "each are powers of two",
         ranks, vts);
  }
  Planter planter(collective, placement);
  std::vector<Flow> flows(scatters ? ranks : std::min({std::size_t{ranks}, kMostTrees, room}));
  for (std::uint32_t index = 0; index < flows.size(); ++index) {
    flows[index].destination = scatters ? index : 0;
    flows[index].transfers =
        planter.plant(collective == Collective::all_reduce ? std::nullopt : std::optional(scatters ? index : root));
  }
  Model model{std::string(kPairwise), collective, ranks};
  if (collective == Collective::reduce) put_root_first(root, flows, model);
  for (std::uint32_t rail = 0; rail < vts; ++rail) model.vts.push_back(on_rail({1, flows}, rail));
  return model;
}

}  // namespace shunt::schedule
