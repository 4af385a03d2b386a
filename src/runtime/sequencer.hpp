#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "exec/executor.hpp"
#include "link/traffic.hpp"
#include "runtime/habits.hpp"
#include "runtime/monitor.hpp"
#include "runtime/plan_store.hpp"

namespace shunt::runtime {

/// Takes collectives through the plan to the executor, one at a time, and switches plans between them.
///
/// Each choice here follows from the call's signature, the plan in force and the agreed context of the call before.
/// So every rank makes the same one.
class Sequencer {
 public:
  struct Parts {
    Catalog& catalog;
    ScheduleTree& tree;
    PlanStore& plans;
    Monitor& monitor;
    StatusBoard& board;
  };

  /// With `adapts` false, calls carry no context.
  Sequencer(const exec::Job& job, bool adapts, const Parts& parts, Log log);

  /// False for a moment after the rebalancer has asked for a plan. A call that started now would not carry the vote for
  /// it, and so put one more call under the old shares.
  [[nodiscard]] bool may_start() { return !plan_due_ || has_waited_for_plan(); }
  void start(const Operation& given);
  exec::Executor& executor() { return executor_; }
  /// To be called once the executor is done.
  void finish();
  [[nodiscard]] const exec::Call& call() const { return habit_->call; }
  [[nodiscard]] bool follows_routine() const { return habit_->has_routine; }

  /// Also the number of the running call. Any thread may ask.
  [[nodiscard]] std::uint64_t completed() const { return completed_.get(); }

 private:
  bool has_waited_for_plan();
  /// Decides all about a call, and prepares the executor for it.
  Habit& learn(const Operation& given);
  /// The schedule, and why.
  std::pair<const EntryPointer&, ScheduleTree::Use> select(const exec::Call& call);
  void publish(Habit& habit, const EntryPointer& entry);
  void set_shares(exec::Call& call, const Entry& entry) const;
  void add_gateways(exec::Call& call);
  void add_context_round(exec::Call& call);
  void contribute();
  void record_timing();
  void switch_plan();
  void retire_old_plan();

  const exec::Job job_;
  const bool adapts_;
  const Parts parts_;
  const Log log_;
  exec::Executor executor_;
  link::Counter completed_;

  Ballot ballot_;
  std::shared_ptr<const StagedPlan> plan_;
  std::optional<Instant> plan_due_;
  wire::Context agreed_;
  std::optional<Migration> migration_;  ///< Until its first collective has completed.

  std::optional<exec::Gateways> gateways_;  ///< From the first dispatch on.
  Habits habits_;
  Habit* habit_ = nullptr;               ///< Of the latest call.
  std::uint64_t largest_published_ = 0;  ///< Under this plan.
};

}  // namespace shunt::runtime
