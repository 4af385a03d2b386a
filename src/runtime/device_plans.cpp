#include "runtime/device_plans.hpp"

#include <algorithm>
#include <atomic>

#include "gpu/records.hpp"
#include "schedule/collective.hpp"

namespace shunt::runtime {

namespace device = wire::device;

DevicePlans::ProgramPointer DevicePlans::build(const EntryPointer& entry, std::uint32_t root) {
  std::weak_ptr<const Program>& known = built_[{entry->verified->hash(), root}];
  if (ProgramPointer program = known.lock()) return program;
  const schedule::Program lowered = schedule::lower(entry->verified->model(), workspace_.job().rank, root);
  auto program = std::make_shared<Program>(
      Program{entry, gpu::record_program(workspace_, *entry->verified, entry->layout, lowered)});
  for (const wire::Route& route : lowered.routes) {
    if (workspace_.needs_proxy(route.peer)) program->links.push_back(&proxy_.link_to(route.peer));
  }
  known = program;
  return program;
}

void DevicePlans::fill_in(Plan& plan, const Plan::Named& named, std::uint32_t root) {
  const ProgramPointer program =
      (root == 0 ? plan.programs : plan.for_other_roots).emplace_back(build(named.entry, root));
  reinterpret_cast<device::Reference*>(named.table->bytes)[root] = program->record->reference;
}

gpu::Target DevicePlans::stage_repair(Plan& plan, const EntryPointer& entry, std::uint32_t root) {
  const device::Reference& program = plan.programs.emplace_back(build(entry, root))->record->reference;
  const gpu::RecordPointer table = workspace_.arena().add(std::as_bytes(std::span(&program, 1)));
  plan.repair_tables.push_back(table);
  return {reinterpret_cast<const device::Reference*>(table->bytes), catalog_.is_safe(*entry, DataType::float32)};
}

DevicePlans::PlanPointer DevicePlans::stage(const adapt::Plan& plan, const std::vector<EntryPointer>& entries,
                                            const std::vector<std::uint16_t>& rail_shares) {
  const std::scoped_lock lock(mutex_);
  auto staged = std::make_shared<Plan>(Plan{plan});
  std::vector<gpu::Target> targets(entries.size());
  const std::size_t first_repair = entries.size() - plan.table.repairs.size();
  for (std::size_t index = 0; index < first_repair; ++index) {
    const EntryPointer& entry = entries[index];
    if (!entry) continue;
    const Collective collective = entry->verified->model().collective;
    const std::vector<std::byte> table((schedule::is_rooted(collective) ? workspace_.ranks() : 1) *
                                       sizeof(device::Reference));
    const Plan::Named& named = staged->named.emplace_back(Plan::Named{entry, workspace_.arena().add(table)});
    fill_in(*staged, named, 0);
    for (const auto& [rooted, root] : roots_) {
      if (rooted == collective) fill_in(*staged, named, root);
    }
    targets[index] = {reinterpret_cast<const device::Reference*>(named.table->bytes),
                      catalog_.is_safe(*entry, DataType::float32)};
  }
  for (std::size_t index = first_repair; index < entries.size(); ++index) {
    targets[index] = stage_repair(*staged, entries[index], plan.table.repairs[index - first_repair].root);
  }
  staged->record = gpu::record_plan(workspace_.arena(), plan, targets, rail_shares);
  plans_[plan.epoch] = staged;
  return staged;
}

// Ranks learn of other roots at different times, so only root 0's connections are sure to be asked for at both ends.
bool DevicePlans::ready(const Plan& plan) {
  return std::ranges::all_of(plan.programs, [](const ProgramPointer& program) {
    return std::ranges::all_of(program->links, &link::Link::ready);
  });
}

void DevicePlans::add_root(Collective collective, std::uint32_t root) {
  const std::scoped_lock lock(mutex_);
  if (root == 0 || !roots_.emplace(collective, root).second) return;
  for (const auto& [epoch, known] : plans_) {
    const PlanPointer plan = known.lock();
    if (!plan) continue;
    for (const Plan::Named& named : plan->named) {
      if (named.entry->verified->model().collective == collective) fill_in(*plan, named, root);
    }
  }
}

device::Reference DevicePlans::keep(const EntryPointer& entry, std::uint32_t root) {
  const std::scoped_lock lock(mutex_);
  ProgramPointer& program = kept_[{entry->verified->hash(), root}];
  if (!program) program = build(entry, root);
  return program->record->reference;
}

void DevicePlans::publish(const PlanPointer& plan, const wire::Context& context) {
  const std::scoped_lock lock(mutex_);
  newest_ = plan;
  context_ = context;
  write_ballot();
}

void DevicePlans::set_choked_paths(const std::vector<adapt::Path>& paths) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(choked_, paths) != paths) write_ballot();
}

void DevicePlans::write_ballot() {
  device::Ballot ballot{newest_ ? newest_->plan.epoch : 0, newest_ ? newest_->record->reference : device::Reference{},
                        context_};
  adapt::contribute(ballot.context, adapt::Timing{.choked = choked_});
  const gpu::RecordPointer record = workspace_.arena().add(std::as_bytes(std::span(&ballot, 1)));
  const std::uint64_t number = ++ballots_written_ << 32 | record->reference.offset;
  ballots_[number] = {newest_, record};
  std::atomic_ref(workspace_.job().board->ballot) = number;
  collect();
}

void DevicePlans::free_unreachable() {
  const std::scoped_lock lock(mutex_);
  collect();
}

// A kernel writes a report, then `in_force`, then `held`, so they are read in the opposite order. While a report is
// unread, any earlier plan that may have had a vote stays.
void DevicePlans::collect() {
  device::Board& board = *workspace_.job().board;
  const std::uint64_t held = std::atomic_ref(board.held);
  const std::uint64_t in_force = std::atomic_ref(board.in_force);
  const bool has_unread = std::atomic_ref(board.reports_written).load() != std::atomic_ref(board.reports_read).load();
  std::erase_if(ballots_, [&](const auto& entry) {
    const auto& [number, ballot] = entry;
    if (number == board.ballot || number == held || number == in_force) return false;
    return !has_unread || number > held || ballot.plan == newest_;
  });
  std::erase_if(plans_, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(built_, [](const auto& entry) { return entry.second.expired(); });
}

DevicePlans::PlanPointer DevicePlans::find_plan(std::uint64_t epoch) const {
  const std::scoped_lock lock(mutex_);
  const auto found = plans_.find(epoch);
  return found != plans_.end() ? found->second.lock() : nullptr;
}

// A report does not tell a barrier from an all-reduce of nothing, nor whether the plan made the choice.
void DevicePlans::note_choice(const Entry& entry, const adapt::Plan& plan, const device::Report& report) {
  const Collective collective = entry.verified->model().collective;
  const bool is_barrier = collective == Collective::all_reduce && report.bytes == 0;
  const Occasion occasion = Occasion::of(is_barrier ? Collective::barrier : collective,
                                         static_cast<DataType>(report.type), report.bytes, true);
  catalog_.latest().change(entry.verified, plan, occasion);
}

EntryPointer DevicePlans::find_entry(std::uint64_t hash) const {
  const std::scoped_lock lock(mutex_);
  for (auto found = built_.lower_bound({hash, 0}); found != built_.end() && found->first.first == hash; ++found) {
    if (const ProgramPointer program = found->second.lock()) return program->entry;
  }
  return nullptr;
}

}  // namespace shunt::runtime
