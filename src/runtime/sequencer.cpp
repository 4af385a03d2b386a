#include "runtime/sequencer.hpp"

#include <fmt/core.h>

#include "exec/expert_call.hpp"
#include "runtime/arguments.hpp"

namespace shunt::runtime {
namespace {

using Use = ScheduleTree::Use;

}  // namespace

Sequencer::Sequencer(const exec::Job& job, bool adapts, const Parts& parts, Log log)
    : job_(job), adapts_(adapts), parts_(parts), log_(log), executor_(job) {
  parts_.plans.refresh(ballot_);
  plan_ = ballot_.plan;
}

bool Sequencer::has_waited_for_plan() {
  parts_.plans.refresh(ballot_);
  if (ballot_.plan != plan_ || Clock::now() >= plan_due_) plan_due_.reset();
  return !plan_due_;
}

void Sequencer::start(const Operation& given) {
  habit_ = habits_.find(Habit::Shape::of(given));
  if (habit_ == nullptr) {
    habit_ = &learn(given);
  } else {
    habit_->call.operation = habit_->has_routine ? &given : &executor_.prepare(given, completed());
    parts_.catalog.latest().repeat(habit_->occasion);
    parts_.board.repeat_choice(habit_->occasion.slot);
  }
  habit_->call.number = completed();
  executor_.context().clear();
  if (adapts_) contribute();
  habit_->has_routine ? executor_.start(habit_->call, habit_->routine) : executor_.start(habit_->call);
}

inline void Sequencer::contribute() {
  parts_.plans.refresh(ballot_);
  if (ballot_.plan != plan_ || !plan_->plan.attributes.empty()) executor_.context().merge(ballot_.context);
  parts_.monitor.contribute(executor_.context());
}

Habit& Sequencer::learn(const Operation& given) {
  const Operation& operation = executor_.prepare(given, completed());
  const Collective collective = operation.collective;
  // Other calls depend on more than their shape, and so do the rules that have conditions.
  const bool recurs = (schedule::has_schedules(collective) || collective == Collective::barrier) &&
                      &operation == &given && given.reduction.op != ReduceOp::attention &&
                      plan_->plan.attributes.empty();
  Habit& habit = habits_.take(recurs);
  exec::Call& call = habit.call;
  call = {&operation, exec::signature_of(given), larger_buffer_bytes(operation, job_.ranks)};
  call.adapts = adapts_;
  call.timed = adapts_ && (call.bytes >= wire::kTimedBytes || collective == Collective::all_to_all_v);

  const auto [entry, reason] = select(call);
  Occasion occasion = Occasion::of(collective, operation.type, call.bytes, reason == Use::named_by_plan);
  occasion.slot = habit.occasion.slot;
  habit.occasion = occasion;
  publish(habit, entry);
  call.program = &parts_.tree.use(*entry->verified, exec::is_rooted(collective) ? operation.peer : 0, reason);
  call.plan = entry->verified->hash() + plan_->plan.epoch;
  set_shares(call, *entry);
  if (exec::is_expert_exchange(collective)) add_gateways(call);
  if (exec::is_rooted(collective)) add_context_round(call);

  habit.has_routine = recurs && habit.routine.compile(job_, call);
  if (recurs) habits_.keep(habit, Habit::Shape::of(given));
  return habit;
}

std::pair<const EntryPointer&, Use> Sequencer::select(const exec::Call& call) {
  const Operation& operation = *call.operation;
  const Collective collective = operation.collective;
  const std::uint32_t root = exec::is_rooted(collective) ? operation.peer : 0;
  if (collective == Collective::barrier) return {parts_.catalog.barrier(), Use::always};
  if (collective > Collective::all_to_all) return {parts_.catalog.uneven_all_to_all(), Use::always};

  const EntryPointer* named = nullptr;
  if (const adapt::PlannedRule* rule = adapt::find_rule(plan_->plan, collective, call.bytes, agreed_)) {
    named = &plan_->rules[rule - plan_->plan.table.rules.data()];
  } else if (const auto pinned = plan_->pinned.find(collective); pinned != plan_->pinned.end()) {
    named = &pinned->second;
  }
  if (named != nullptr && *named && parts_.catalog.may_run(**named, operation.type))
    return {*named, Use::named_by_plan};
  if (const adapt::Repair* repair = adapt::find_repair(plan_->plan, collective, root, call.bytes)) {
    const EntryPointer& entry = plan_->repairs[repair - plan_->plan.table.repairs.data()];
    if (entry && parts_.catalog.may_run(*entry, operation.type)) return {entry, Use::named_by_plan};
  }
  const std::uint64_t block_bytes = operation.count * size_of(operation.type);
  return {parts_.catalog.choose_default(collective, block_bytes, operation.type, root), Use::by_default};
}

void Sequencer::publish(Habit& habit, const EntryPointer& entry) {
  LatestChoice& latest = parts_.catalog.latest();
  if (entry == habit.entry && habit.call.bytes <= largest_published_) {
    latest.repeat(habit.occasion);
    return parts_.board.repeat_choice(habit.occasion.slot);
  }
  habit.entry = entry;
  latest.change(entry->verified, plan_->plan, habit.occasion);
  parts_.board.publish_choice(*entry, plan_->plan, habit.call.bytes, habit.occasion.slot);
  largest_published_ = std::max(largest_published_, habit.call.bytes);
}

void Sequencer::set_shares(exec::Call& call, const Entry& entry) const {
  if (entry.shares.size() == 1) {
    call.shares[0] = 1;
    return;
  }
  call.shares = entry.weigh(plan_->plan);
  if (call.operation->collective != Collective::all_to_all_v)
    wire::drop_small_lanes(call.shares.data(), wire::kMaxLanes, call.bytes);
}

void Sequencer::add_gateways(exec::Call& call) {
  const Catalog& catalog = parts_.catalog;
  if (!gateways_) gateways_.emplace(catalog.placement().host_of, job_.rank, latencies_from(catalog.site(), job_.rank));
  call.gateways = &*gateways_;
  const std::span shares(plan_->rail_shares);
  const bool dispatches = call.operation->collective == Collective::dispatch;
  call.rail_shares = dispatches ? shares.first(shares.size() / 2) : shares.last(shares.size() / 2);
}

void Sequencer::add_context_round(exec::Call& call) {
  const Entry& barrier = *parts_.catalog.barrier();
  call.context_program = &parts_.tree.use(*barrier.verified, 0, Use::always);
  call.context_program_lane = wire::largest_share(barrier.weigh(plan_->plan).data(), wire::kMaxLanes);
}

// Ranks differ in the size of an uneven all-to-all, so only some may have a timing to give.
void Sequencer::record_timing() {
  const Operation& operation = *call().operation;
  const bool uneven = operation.collective == Collective::all_to_all_v;
  std::size_t received = 0;
  for (const Extent& block : operation.output_blocks) received += uneven ? block.count * size_of(operation.type) : 0;
  parts_.monitor.record({.entry = habit_->entry,
                         .plan = plan_->plan,
                         .root = static_cast<std::uint32_t>(exec::is_rooted(operation.collective) ? operation.peer : 0),
                         .bytes = call().bytes,
                         .finish = executor_.finish_times(),
                         .in_step = call().context_program == nullptr && !uneven,
                         .counts = !uneven || received >= wire::kTimedBytes,
                         .routes = executor_.routes()});
}

void Sequencer::finish() {
  completed_.add(1);
  if (!adapts_) return;
  agreed_.assign(executor_.context());
  const Duration patience = parts_.monitor.on_agreed(agreed_);
  if (patience > Duration{}) plan_due_ = Clock::now() + patience;
  if (call().timed) record_timing();
  if (migration_) retire_old_plan();
  if (ballot_.plan != plan_ && agreed_.is_unanimous()) switch_plan();
}

void Sequencer::switch_plan() {
  plan_ = ballot_.plan;
  const adapt::Plan& plan = plan_->plan;
  parts_.plans.on_switch(plan.epoch);
  Migration& migration = migration_.emplace(Migration{plan.epoch, completed(), plan.reason});
  parts_.tree.migrate(plan_->programs, plan.table, migration);
  parts_.board.publish_choice(*habit_->entry, plan_->plan, 0, habit_->occasion.slot);
  habits_.forget();
  largest_published_ = 0;
  parts_.board.publish_migration(migration);
  log_.info(fmt::format("plan {} from collective {}: {}", plan.epoch, migration.first_call, plan.reason));
}

// This rank has heard from every other in a call under the new plan, so all of them have finished with the old one.
void Sequencer::retire_old_plan() {
  Migration migration = std::exchange(migration_, std::nullopt).value_or(Migration{});
  parts_.tree.retire(migration);
  parts_.board.publish_migration(migration);
}

}  // namespace shunt::runtime
