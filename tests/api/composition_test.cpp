// Calls in groups, many calls in flight, and communicators made by splitting.
#include <gtest/gtest.h>

#include <deque>

#include "api/trial.hpp"

namespace shunt::testing {
namespace {

/// Trials that go through the collectives, types and roots, with a large one now and then.
std::deque<Trial> mixed_trials(const Communicator& communicator, std::size_t count) {
  std::deque<Trial> trials;
  for (std::size_t index = 0; index < count; ++index) {
    trials.emplace_back(communicator, Call{.collective = kEvenCollectives.at(index % kEvenCollectives.size()),
                                           .type = kAllTypes.at(index % 11),
                                           .op = kAllOps.at(index % 5),
                                           .count = index % 29 == 0 ? 30'001 : index % 19,
                                           .root = static_cast<int>(index / 3 % communicator.size()),
                                           .in_place = static_cast<InPlace>(index % 3),
                                           .key = index});
  }
  return trials;
}

std::vector<int> gather_ranks(Communicator& communicator, int own) {
  std::vector<int> ranks(communicator.size());
  communicator.run(all_gather(&own, ranks.data(), 1, DataType::int32));
  return ranks;
}

class Composition : public ::testing::TestWithParam<JobShape> {};

TEST_P(Composition, AGroupMixesCollectivesWithSendsAndReceives) {
  run_job(GetParam(), [](Communicator& communicator) {
    const int rank = communicator.rank();
    const int previous = (rank + communicator.size() - 1) % communicator.size();
    int received = -1;
    const std::deque<Trial> trials = mixed_trials(communicator, 16);
    std::vector<Operation> group{receive(&received, 1, DataType::int32, previous)};
    for (const Trial& trial : trials) group.push_back(trial.operation());
    group.push_back(send(&rank, 1, DataType::int32, (rank + 1) % communicator.size()));
    communicator.run(std::vector<Operation>());
    // Ranks need not agree on how they wait.
    if (rank % 2 == 0) {
      communicator.run(group);
    } else {
      communicator.start(group).wait();
    }
    EXPECT_EQ(received, previous);
    for (const Trial& trial : trials) ASSERT_TRUE(trial.verify());
  });
}

TEST_P(Composition, ManyCallsInFlightCanBeWaitedForInAnyOrder) {
  run_job(GetParam(), [](Communicator& communicator) {
    const std::deque<Trial> trials = mixed_trials(communicator, 200);
    std::vector<Request> requests;
    requests.reserve(trials.size());
    for (const Trial& trial : trials) requests.push_back(communicator.start(trial.operation()));
    for (std::size_t turn = 0; turn < trials.size(); ++turn) {
      const std::size_t index = communicator.rank() % 2 == 0 ? turn : trials.size() - 1 - turn;
      requests[index].wait();
      EXPECT_TRUE(requests[index].done());
      EXPECT_TRUE(trials[index].verify());
    }
  });
}

TEST_P(Composition, CollectivesRunInOrderEvenWhenTheirRequestsAreDropped) {
  run_job(GetParam(), [](Communicator& communicator) {
    std::int64_t value = 1;
    const Operation sum_in_place = all_reduce(&value, &value, 1, DataType::int64);
    for (int call = 0; call < 9; ++call) static_cast<void>(communicator.start(sum_in_place));
    communicator.run(sum_in_place);
    EXPECT_EQ(static_cast<double>(value), std::pow(communicator.size(), 10));
  });
}

TEST_P(Composition, AStartedCallCompletesWithoutAWait) {
  run_job(GetParam(), [](Communicator& communicator) {
    const Trial trial(communicator, {.count = 300'000});
    const Request request = communicator.start(trial.operation());
    while (!request.done()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_TRUE(trial.verify());
  });
}

TEST_P(Composition, SplitGroupsByColourAndOrdersByKey) {
  run_job(GetParam(), [](Communicator& parent) {
    std::optional<Communicator> child = parent.split(parent.rank() % 2, -parent.rank());
    ASSERT_TRUE(child);
    std::vector<int> expected;
    for (int rank = parent.rank() % 2; rank < parent.size(); rank += 2) expected.insert(expected.begin(), rank);
    EXPECT_EQ(gather_ranks(*child, parent.rank()), expected);

    const Trial on_parent(parent, {.count = 50'000});
    const Request request = parent.start(on_parent.operation());
    Checker(*child).check({.count = 50'000});
    request.wait();
    EXPECT_TRUE(on_parent.verify());
  });
}

TEST_P(Composition, SplitLeavesOutANegativeColourAndAChildOutlivesItsParent) {
  run_job(GetParam(), [](Communicator& world) {
    std::optional<Communicator> parent = world.split(world.rank() == 1 ? -1 : 7, 0);
    ASSERT_EQ(parent.has_value(), world.rank() != 1);
    if (!parent) return;
    std::optional<Communicator> child = parent->split(0, 0);
    ASSERT_TRUE(child);
    parent.reset();
    std::vector<int> expected{0};
    for (int rank = 2; rank < world.size(); ++rank) expected.push_back(rank);
    EXPECT_EQ(gather_ranks(*child, world.rank()), expected);
  });
}

INSTANTIATE_TEST_SUITE_P(, Composition,
                         ::testing::Values(JobShape{1}, JobShape{2}, JobShape{5}, JobShape{3, 1, 2}, JobShape{8, 3, 2}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace shunt::testing
