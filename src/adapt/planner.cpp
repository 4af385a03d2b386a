#include "adapt/planner.hpp"

namespace shunt::adapt {

std::vector<Planner::Action> Planner::on_request(const Asker& asker, Change change) {
  std::vector<Action> actions;
  requests_.emplace_back(asker, std::move(change));
  propose_next(actions);
  return actions;
}

std::vector<Planner::Action> Planner::on_report(std::uint64_t epoch, const std::optional<Error>& refusal) {
  std::vector<Action> actions;
  if (!outstanding_ || outstanding_->epoch != epoch) return actions;
  if (refusal) {
    actions.emplace_back(Withdraw{epoch});
  } else if (++reports_ < ranks_) {
    return actions;
  } else {
    staged_ = std::move(*outstanding_);
  }
  actions.emplace_back(Answer{requests_.front().first, refusal});
  requests_.pop_front();
  outstanding_.reset();
  propose_next(actions);
  return actions;
}

void Planner::propose_next(std::vector<Action>& actions) {
  for (; !outstanding_ && !requests_.empty(); requests_.pop_front()) {
    const auto& [asker, change] = requests_.front();
    try {
      Plan plan = apply(staged_, change);
      // When every rank asks for the same swap, only the first request changes anything.
      if (plan.table != staged_.table) {
        plan.epoch = ++last_epoch_;
        reports_ = 0;
        outstanding_ = plan;
        actions.emplace_back(Propose{std::move(plan)});
        return;
      }
      actions.emplace_back(Answer{asker, std::nullopt});
    } catch (const Error& error) {
      actions.emplace_back(Answer{asker, error});
    }
  }
}

}  // namespace shunt::adapt
