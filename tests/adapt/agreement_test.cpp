#include "adapt/agreement.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "adapt/planner.hpp"
#include "support/seed.hpp"

namespace shunt::adapt {
namespace {

Change pin(const std::string& name) { return {name, {.pinned = {{Collective::all_reduce, {name, nullptr}}}}}; }

Plan plan_with(const std::vector<Rule>& rules) {
  Change change{.replaces_rules = true};
  for (const Rule& rule : rules) change.table.rules.push_back({rule, {rule.schedule, nullptr}});
  return apply({}, change);
}

std::string selected(const Plan& plan, const std::vector<double>& skews, std::uint64_t bytes = 0) {
  wire::Context agreed;
  for (const double skew : skews) contribute(agreed, plan, {{"skew", skew}});
  const PlannedRule* found = find_rule(plan, Collective::all_reduce, bytes, agreed);
  return found != nullptr ? found->rule.schedule : "none";
}

TEST(Context, MergesAlikeInAnyOrderAndWithRepeats) {
  std::mt19937_64 random(testing::test_seed());
  std::vector<wire::Context> parts(8);
  for (int word = 0; word < 200; ++word) {
    parts[random() % parts.size()].raise(static_cast<int>(random() % wire::word::kCount), random());
  }
  wire::Context first;
  wire::Context second;
  for (const wire::Context& part : parts) first.merge(part);
  std::ranges::shuffle(parts, random);
  for (const wire::Context& part : parts) {
    second.merge(part);
    second.merge(parts[random() % parts.size()]);
  }
  EXPECT_EQ(first.mask(), second.mask());
  for (int word = 0; word < wire::word::kCount; ++word) EXPECT_EQ(first.greatest(word), second.greatest(word));
}

TEST(Rules, SeeTheLeastAndGreatestValueAndTheFirstMatchDecides) {
  const Plan plan = plan_with({{
                                   .schedule = "small",
                                   .max_bytes = 9,
                               },
                               {.schedule = "skewed", .when = {{.attribute = "skew", .at_least = 2}}},
                               {.schedule = "negative", .when = {{"skew", Condition::Over::min, -5, -1}}}});
  EXPECT_EQ(selected(plan, {0, 3}, 9), "small");
  EXPECT_EQ(selected(plan, {-2, 2}, 10), "skewed");
  EXPECT_EQ(selected(plan, {1.5, -2, -0.5}, 10), "negative");
  EXPECT_EQ(selected(plan, {-2, -6}, 10), "none");
  EXPECT_EQ(selected(plan, {}, 10), "none");
}

TEST(Planner, AnswersARequestThatChangesNothingAtOnce) {
  Planner planner(1);
  EXPECT_TRUE(std::holds_alternative<Planner::Propose>(planner.on_request({0, 1}, pin("ring")).at(0)));
  EXPECT_TRUE(planner.on_request({0, 2}, pin("ring")).empty());
  const auto actions = planner.on_report(1, std::nullopt);
  ASSERT_EQ(actions.size(), 2);
  EXPECT_EQ(std::get<Planner::Answer>(actions[1]).asker.request, 2);
}

/// Ranks that get the planner's messages in order but at random times, and sometimes refuse a plan.
class Cluster {
 public:
  void act(std::mt19937_64& random) {
    Rank& rank = ranks_[random() % ranks_.size()];
    const auto choice = random() % 20;
    if (choice == 0 && requests - answers < 3)
      post(planner_.on_request({0, ++requests}, pin(std::to_string(random()))));
    if (choice >= 1 && choice < 16 && !rank.inbox.empty()) deliver(rank, random() % 12 == 0);
    if (choice >= 16) enter_collective(rank);
  }

  std::uint64_t requests = 0;
  std::uint64_t answers = 0;
  std::uint64_t switches = 0;

 private:
  struct Rank {
    std::deque<Planner::Action> inbox;
    Plan newest;
    Plan previous;
    std::optional<Plan> vote;
  };

  void post(const std::vector<Planner::Action>& actions) {
    for (const Planner::Action& action : actions) {
      answers += std::holds_alternative<Planner::Answer>(action) ? 1 : 0;
      for (Rank& rank : ranks_) rank.inbox.push_back(action);
    }
  }

  void deliver(Rank& rank, bool refuses) {
    const Planner::Action action = rank.inbox.front();
    rank.inbox.pop_front();
    if (const auto* withdraw = std::get_if<Planner::Withdraw>(&action)) {
      if (rank.newest.epoch == withdraw->epoch) rank.newest = rank.previous;
    } else if (const auto* propose = std::get_if<Planner::Propose>(&action)) {
      if (refuses) refused_.push_back(propose->plan.epoch);
      if (!refuses) rank.previous = std::exchange(rank.newest, propose->plan);
      post(planner_.on_report(propose->plan.epoch,
                              refuses ? std::optional(Error(ErrorCode::system, "")) : std::nullopt));
    }
  }

  void enter_collective(Rank& entering) {
    if (!entering.vote) entering.vote = entering.newest;
    wire::Context agreed;
    std::vector<std::uint64_t> epochs;
    for (const Rank& rank : ranks_) {
      if (!rank.vote) return;
      contribute(agreed, *rank.vote, {});
      epochs.push_back(rank.vote->epoch);
    }
    for (Rank& rank : ranks_) rank.vote.reset();
    EXPECT_EQ(agreed.is_unanimous(), std::ranges::min(epochs) == std::ranges::max(epochs));
    if (!agreed.is_unanimous()) return;
    EXPECT_GE(epochs[0], in_force_);
    EXPECT_EQ(std::ranges::count(refused_, epochs[0]), 0);
    switches += std::exchange(in_force_, epochs[0]) != epochs[0] ? 1 : 0;
  }

  std::vector<Rank> ranks_{4};
  Planner planner_{4};
  std::vector<std::uint64_t> refused_;
  std::uint64_t in_force_ = 0;
};

TEST(Planner, NeverSwitchesBackOrToARefusedPlanAndAnswersEveryRequest) {
  std::mt19937_64 random(testing::test_seed());
  Cluster cluster;
  for (int move = 0; move < 50000; ++move) cluster.act(random);
  EXPECT_GT(cluster.switches, 100);
  EXPECT_GT(cluster.answers, 1000);
}

}  // namespace
}  // namespace shunt::adapt
