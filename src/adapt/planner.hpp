#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "adapt/plan.hpp"
#include "shunt/error.hpp"

namespace shunt::adapt {

/// Names a request for a change, for the answer.
struct Asker {
  std::uint32_t rank = 0;
  std::uint64_t request = 0;

  bool operator==(const Asker&) const = default;
};

/// Numbers the plans of a job and keeps one outstanding. It runs on one rank; the caller delivers its actions in order.
///
/// It takes no part in the switch itself. A rank votes for the newest plan that it has staged, and a plan that some
/// rank refused can never get every vote.
class Planner {
 public:
  struct Propose {  ///< Every rank stages the plan and reports.
    Plan plan;
  };
  struct Withdraw {  ///< Every rank goes back to voting as it did before this epoch.
    std::uint64_t epoch;
  };
  struct Answer {
    Asker asker;
    std::optional<Error> refusal;
  };
  using Action = std::variant<Propose, Withdraw, Answer>;

  explicit Planner(std::uint32_t ranks) : ranks_(ranks) {}

  [[nodiscard]] std::vector<Action> on_request(const Asker& asker, Change change);
  /// Each rank reports on each proposal at most once.
  [[nodiscard]] std::vector<Action> on_report(std::uint64_t epoch, const std::optional<Error>& refusal);

 private:
  void propose_next(std::vector<Action>& actions);

  std::uint32_t ranks_;
  Plan staged_;  ///< The newest plan that every rank has staged.
  std::uint64_t last_epoch_ = 0;
  std::deque<std::pair<Asker, Change>> requests_;
  std::optional<Plan> outstanding_;  ///< Made for the first request.
  std::uint32_t reports_ = 0;
};

}  // namespace shunt::adapt
