#include "runtime/catalog.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "schedule/builtin.hpp"
#include "schedule/collective.hpp"
#include "schedule/lower.hpp"
#include "schedule/pairwise.hpp"

namespace shunt::runtime {
namespace {

/// Calls `visit(lane, rail)` for every transfer between two ranks.
template <typename Visitor>
void for_each_rail(const schedule::Model& model, Visitor visit) {
  for (std::size_t vt = 0; vt < model.vts.size(); ++vt) {
    for (const schedule::Flow& flow : model.vts[vt].flows) {
      for (const schedule::Transfer& transfer : flow.transfers) {
        if (transfer.from != transfer.to) visit(vt % wire::kMaxLanes, transfer.rail);
      }
    }
  }
}

std::uint64_t count_blocks(Collective collective, std::uint64_t ranks) {
  return schedule::keyed_by_source(collective) || schedule::keyed_by_destination(collective) ? ranks : 1;
}

bool is_meant_for(const schedule::Model& model, std::uint64_t block_bytes) {
  const std::uint64_t bytes = block_bytes * count_blocks(model.collective, model.ranks);
  return bytes >= model.min_bytes && (model.max_bytes == 0 || bytes <= model.max_bytes);
}

template <typename Predicate>
const EntryPointer* cheapest(const std::vector<EntryPointer>& entries, std::uint64_t block_bytes, Predicate usable) {
  const EntryPointer* best = nullptr;
  for (const EntryPointer& entry : entries) {
    const bool better = best == nullptr || entry->cost.score(block_bytes) < (*best)->cost.score(block_bytes);
    if (better && usable(*entry)) best = &entry;
  }
  return best;
}

/// The cost model does not know that each connection takes half a megabyte of shared memory, and a millisecond to make.
/// So on one large host, the algorithms that connect every pair of ranks run only by name, or where there is no other.
bool may_be_default(const std::string& algorithm, Collective collective, const schedule::Placement& placement) {
  constexpr std::size_t kMostFullyConnected = 16;
  const bool is_large_host = placement.host_of.size() > kMostFullyConnected && std::ranges::max(placement.host_of) == 0;
  const bool connects_all = algorithm == "direct" || algorithm == "two_level";
  return !is_large_host || !connects_all || schedule::algorithms_for(collective).size() == 1;
}

/// Shared memory moves values faster than they can be quantised.
exec::Encodings encodings_of(const Settings& settings, const schedule::Placement& placement) {
  const bool uses_network = std::ranges::min(placement.host_of) != std::ranges::max(placement.host_of);
  return {settings.wide_sums, settings.compression == Compression::lossy && uses_network ? settings.lossy_bits : 0};
}

}  // namespace

const adapt::Speeds* Entry::speeds_in(const adapt::Plan& plan) const {
  const auto found = plan.table.speeds.find(layout);
  return found != plan.table.speeds.end() && found->second.size() == shares.size() ? &found->second : nullptr;
}

std::array<std::uint64_t, wire::kMaxLanes> Entry::weigh(const adapt::Plan& plan) const {
  const adapt::Speeds* speeds = speeds_in(plan);
  std::array<std::uint64_t, wire::kMaxLanes> weighed{};
  for (std::size_t lane = 0; lane < shares.size(); ++lane)
    weighed[lane] = shares[lane] * (speeds != nullptr ? (*speeds)[lane] : 1);
  return weighed;
}

Catalog::Catalog(schedule::Placement placement, Site site, const Settings& settings,
                 std::vector<VerifiedPointer> configured, Log log)
    : placement_(std::move(placement)),
      site_(std::move(site)),
      algorithm_(to_lower(settings.algorithm)),
      strict_(settings.strict),
      encodings_(encodings_of(settings, placement_)),
      same_bits_(settings.same_bits),
      deterministic_(settings.deterministic),
      configured_(std::move(configured)),
      log_(log) {
  for (const VerifiedPointer& verified : site_.schedules) admit(verified);
  for (const VerifiedPointer& verified : configured_) {
    if (fits(verified)) admit(verified);
  }
  if (!configured_.empty() && std::ranges::none_of(configured_, [&](const auto& verified) { return fits(verified); })) {
    log_.warn(fmt::format("no schedule of SHUNT_SCHEDULES is for {} ranks, so {}", placement_.host_of.size(),
                          strict_ ? "SHUNT_STRICT refuses their collectives" : "the default ones run"));
  }
}

bool Catalog::fits(const VerifiedPointer& verified) const {
  return verified->model().ranks == placement_.host_of.size();
}

void Catalog::admit(const VerifiedPointer& verified) {
  const schedule::Model& model = verified->model();
  if (to_lower(model.name) == adapt::kAuto) fail(ErrorCode::invalid_argument, "a schedule cannot be named 'auto'");
  schedule::check_fit(model, placement_);
  const std::scoped_lock lock(mutex_);
  admitted_[{model.collective, model.name}] = verified;
}

adapt::Choice Catalog::find(Collective collective, const std::string& name) const {
  adapt::Choice choice = look_up(collective, name);
  if (!strict_ || choice.name == adapt::kAuto) return choice;
  const std::string hazard = describe_hazard(*resolve(collective, choice), DataType::float32);
  if (!hazard.empty()) refuse("SHUNT_STRICT forbids a fallback, and '{}' {}", choice.name, hazard);
  return choice;
}

adapt::Choice Catalog::look_up(Collective collective, const std::string& name) const {
  if (collective > Collective::all_to_all) {
    fail(ErrorCode::invalid_argument, "{} has no schedule to choose",
         collective <= Collective::combine ? name_of(collective) : "that operation");
  }
  std::vector<std::string> names = schedule::algorithms_for(collective);
  names.emplace_back(adapt::kAuto);
  const std::scoped_lock lock(mutex_);
  if (const auto found = admitted_.find({collective, name}); found != admitted_.end()) return {name, found->second};
  if (std::ranges::count(names, to_lower(name)) > 0) return {to_lower(name), nullptr};
  for (const auto& [key, verified] : admitted_) {
    if (key.first == collective) names.push_back(key.second);
  }
  fail(ErrorCode::invalid_argument, "{} has no schedule named '{}' on this rank; it has {}", name_of(collective), name,
       join(names));
}

EntryPointer Catalog::make_entry(const VerifiedPointer& verified) const {
  const schedule::Model& model = verified->model();
  schedule::check_fit(model, placement_);
  Entry entry{verified, schedule::estimate_cost(model, site_.fabric), schedule::lane_shares(model)};
  entry.rails.resize(entry.shares.size());
  bool lane_per_rail =
      entry.shares.size() == placement_.rails && std::ranges::min(entry.shares) == std::ranges::max(entry.shares);
  for_each_rail(model, [&](std::size_t lane, std::uint32_t rail) {
    entry.rails[lane] = rail;
    lane_per_rail &= rail == lane;
  });
  if (!lane_per_rail) entry.layout = verified->hash();
  entry.is_deterministic =
      deterministic_ && model.collective != Collective::reduce && schedule::adds_pairwise(*verified, placement_);
  return std::make_shared<const Entry>(std::move(entry));
}

EntryPointer Catalog::resolve(Collective collective, const adapt::Choice& choice) const {
  if (choice.admitted) return make_entry(choice.admitted);
  const std::scoped_lock lock(mutex_);
  EntryPointer& entry = builtins_[{collective, choice.name}];
  if (!entry) {
    entry = make_entry(schedule::Verified::make(schedule::make_builtin(choice.name, collective, placement_),
                                                schedule::Verified::Depth::flows));
  }
  return entry;
}

const Catalog::Defaults& Catalog::defaults_for(Collective collective) {
  Defaults& defaults = defaults_.at(static_cast<int>(collective));
  if (defaults.known) return defaults;
  const std::scoped_lock lock(defaults_mutex_);
  if (defaults.known) return defaults;
  defaults.builtins.clear();
  for (const std::string& name : schedule::algorithms_for(collective)) {
    if (may_be_default(name, collective, placement_)) defaults.builtins.push_back(resolve(collective, {name, nullptr}));
  }
  defaults.rivals = defaults.builtins;
  for (const VerifiedPointer& verified : site_.schedules) {
    if (verified->model().collective == collective) defaults.rivals.push_back(make_entry(verified));
  }
  // Where halving and doubling adds in the right order, it is as good, and far smaller.
  const auto serves = [](const EntryPointer& entry) {
    return entry->is_deterministic && entry->name() == "halving_doubling";
  };
  if (deterministic_ && schedule::reduces(collective) && collective != Collective::reduce &&
      std::ranges::none_of(defaults.builtins, serves)) {
    defaults.rivals.push_back(pairwise(collective, 0));
  }
  find_preferred(collective, defaults);
  defaults.known = true;
  return defaults;
}

void Catalog::find_preferred(Collective collective, Defaults& defaults) const {
  defaults.preferred.clear();
  for (const adapt::Choice& choice : wanted(collective)) {
    defaults.is_wanted = true;
    if (choice.admitted && !fits(choice.admitted)) continue;
    defaults.preferred_is_named = to_lower(choice.name) == algorithm_;
    if (defaults.preferred_is_named) defaults.preferred.clear();
    defaults.preferred.push_back(resolve(collective, choice));
    if (defaults.preferred_is_named) return;
  }
}

std::vector<adapt::Choice> Catalog::wanted(Collective collective) const {
  std::vector<adapt::Choice> choices;
  for (const VerifiedPointer& verified : configured_) {
    if (verified->model().collective == collective) choices.push_back({verified->model().name, verified});
  }
  if (std::ranges::count(schedule::algorithms_for(collective), algorithm_) > 0)
    choices.push_back({algorithm_, nullptr});
  return choices;
}

std::vector<std::string> Catalog::admitted_by_user(Collective collective) const {
  std::vector<std::string> names;
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, verified] : admitted_) {
    const bool came_at_start =
        std::ranges::count(site_.schedules, verified) + std::ranges::count(configured_, verified) > 0;
    if (key.first == collective && !came_at_start) names.push_back(key.second);
  }
  return names;
}

std::string Catalog::describe_obstacle(Collective collective, const adapt::Choice& choice, std::uint64_t bytes,
                                       DataType type) const {
  if (choice.admitted && !fits(choice.admitted)) {
    return fmt::format("is for {} ranks, not {}", choice.admitted->model().ranks, placement_.host_of.size());
  }
  if (to_lower(choice.name) != algorithm_) {
    const auto is_named = [&](const adapt::Choice& other) {
      return to_lower(other.name) == algorithm_ && (!other.admitted || fits(other.admitted));
    };
    if (std::ranges::any_of(wanted(collective), is_named)) return "is not the one that SHUNT_ALGORITHM names";
    const schedule::Model& model = choice.admitted->model();
    if (bytes < model.min_bytes) return fmt::format("is for at least {} bytes", model.min_bytes);
    if (model.max_bytes != 0 && bytes > model.max_bytes) return fmt::format("is for at most {} bytes", model.max_bytes);
  }
  const bool is_plainly_safe = !deterministic_ && choice.admitted && choice.admitted->same_bits();
  return is_plainly_safe ? "" : describe_hazard(*resolve(collective, choice), type);
}

std::string Catalog::describe_hazard(const Entry& entry, DataType type) const {
  if (is_safe(entry, type)) return {};
  return fmt::format("is passed over for floating-point data, since {}",
                     deterministic_ ? "it does not add in the order of SHUNT_DETERMINISTIC"
                                    : "its ranks add in different orders (SHUNT_SAME_BITS=0 allows that)");
}

void Catalog::refuse_fallback(const Operation& operation) {
  const Collective collective = operation.collective;
  if (collective > Collective::all_to_all) return;
  const Defaults& defaults = defaults_for(collective);
  const exec::StandIn stand_in(operation, encodings_);
  const DataType type = stand_in.type();
  const std::uint64_t block_bytes = stand_in.block_bytes();
  const auto can_run = [&](const EntryPointer& entry) {
    return (defaults.preferred_is_named || is_meant_for(entry->verified->model(), block_bytes)) &&
           is_safe(*entry, type);
  };
  if (!defaults.is_wanted || std::ranges::any_of(defaults.preferred, can_run)) return;
  const std::uint64_t bytes = block_bytes * count_blocks(collective, placement_.host_of.size());
  std::vector<std::string> obstacles;
  for (const adapt::Choice& choice : wanted(collective)) {
    obstacles.push_back(fmt::format("'{}' {}", choice.name, describe_obstacle(collective, choice, bytes, type)));
  }
  refuse("{} of {} bytes: SHUNT_STRICT forbids a fallback, and {}", name_of(collective), bytes, join(obstacles, "; "));
}

const EntryPointer& Catalog::pairwise(Collective collective, std::uint32_t root) {
  const std::scoped_lock lock(mutex_);
  EntryPointer& entry = pairwise_[{collective, root}];
  if (entry) return entry;
  const VerifiedPointer verified =
      schedule::Verified::make(schedule::make_pairwise(collective, placement_, root), schedule::Verified::Depth::flows);
  if (!schedule::adds_pairwise(*verified, placement_))
    fail(ErrorCode::internal, "the pairwise schedule adds in another order");
  return entry = make_entry(verified);
}

const EntryPointer& Catalog::choose_default(Collective collective, std::uint64_t block_bytes, DataType type,
                                            std::uint32_t root) {
  const Defaults& defaults = defaults_for(collective);
  const EntryPointer* best = cheapest(defaults.preferred, block_bytes, [&](const Entry& entry) {
    return (defaults.preferred_is_named || is_meant_for(entry.verified->model(), block_bytes)) && may_run(entry, type);
  });
  if (best != nullptr) return *best;
  if (deterministic_ && collective == Collective::reduce && is_floating(type)) return pairwise(collective, root);
  return *cheapest(defaults.rivals, block_bytes, [&](const Entry& entry) {
    return is_meant_for(entry.verified->model(), block_bytes) && is_safe(entry, type);
  });
}

const Entry* Catalog::replaceable_default(Collective collective, std::uint64_t bytes, std::uint32_t root) {
  const Defaults& defaults = defaults_for(collective);
  if (defaults.preferred_is_named || (strict_ && defaults.is_wanted)) return nullptr;
  const std::uint64_t block_bytes = bytes / count_blocks(collective, placement_.host_of.size());
  return choose_default(collective, block_bytes, deterministic_ ? DataType::float32 : DataType::int32, root).get();
}

std::vector<EntryPointer> Catalog::configured() const {
  std::vector<EntryPointer> entries;
  entries.reserve(configured_.size());
  for (const VerifiedPointer& verified : configured_) {
    if (fits(verified)) entries.push_back(make_entry(verified));
  }
  return entries;
}

const EntryPointer& Catalog::barrier() {
  return *cheapest(defaults_for(Collective::all_reduce).builtins, 0, [](const Entry&) { return true; });
}

const EntryPointer& Catalog::uneven_all_to_all() {
  return *cheapest(defaults_for(Collective::all_to_all).builtins, 0,
                   [](const Entry& entry) { return entry.name() == "direct"; });
}

bool Catalog::is_safe(const Entry& entry, DataType type) const {
  if (!is_floating(type) || !schedule::reduces(entry.verified->model().collective)) return true;
  return deterministic_ ? entry.is_deterministic : entry.verified->same_bits() || !same_bits_;
}

bool Catalog::may_run(const Entry& entry, DataType type) {
  if (is_safe(entry, type)) return true;
  if (!warned_of_bits_.exchange(true))
    log_.warn(fmt::format("schedule '{}' {}", entry.name(), describe_hazard(entry, type)));
  return false;
}

}  // namespace shunt::runtime
