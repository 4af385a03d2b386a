// Uneven all-to-all, barrier, and sends and receives.
#include <gtest/gtest.h>

#include <atomic>

#include "api/exchanges.hpp"

namespace shunt::testing {
namespace {

void check_uneven_all_to_all(Communicator& communicator, int round, bool in_place) {
  const UnevenTrial trial(communicator, round, in_place);
  communicator.run(trial.operation());
  trial.verify();
}

class Exchange : public ::testing::TestWithParam<JobShape> {};

TEST_P(Exchange, UnevenAllToAllWithEmptyBlocksAndGaps) {
  run_job(GetParam(), [](Communicator& communicator) {
    check_uneven_all_to_all(communicator, 0, false);
    check_uneven_all_to_all(communicator, 1, true);
    check_uneven_all_to_all(communicator, 6, communicator.rank() % 2 == 0);
  });
}

TEST_P(Exchange, NoRankLeavesABarrierBeforeAllHaveEntered) {
  std::atomic<int> entered = 0;
  run_job(GetParam(), [&](Communicator& communicator) {
    for (int late = 0; late < communicator.size(); ++late) {
      if (communicator.rank() == late) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      ++entered;
      communicator.run(barrier());
      ASSERT_GE(entered, (late + 1) * communicator.size());
    }
  });
}

TEST_P(Exchange, AGroupReachesEveryPeerAndTheRankItselfInOrder) {
  run_job(GetParam(), [](Communicator& communicator) {
    constexpr std::array<std::size_t, 4> kCounts{50'001, 0, 1, 333};
    Mailbox mailbox(communicator);
    std::vector<Operation> group;
    for (const bool sending : {true, false}) {
      for (int peer = 0; peer < communicator.size(); ++peer) {
        for (int round = 0; const std::size_t count : kCounts) {
          group.push_back(sending ? mailbox.send_to(peer, count, round) : mailbox.receive_from(peer, count, round));
          ++round;
        }
      }
    }
    communicator.run(group);
    mailbox.verify();
  });
}

TEST_P(Exchange, BlockingCallsPassALargeMessageDownAChain) {
  run_job(GetParam(), [](Communicator& communicator) {
    const int rank = communicator.rank();
    Mailbox mailbox(communicator);
    if (rank > 0) communicator.run(mailbox.receive_from(rank - 1, 1'000'003));
    if (rank + 1 < communicator.size()) communicator.run(mailbox.send_to(rank + 1, 1'000'003));
    mailbox.verify();
  });
}

TEST_P(Exchange, APendingReceiveDoesNotHoldUpCollectives) {
  run_job(GetParam(), [](Communicator& communicator) {
    const int next = (communicator.rank() + 1) % communicator.size();
    const int previous = (communicator.rank() + communicator.size() - 1) % communicator.size();
    Mailbox mailbox(communicator);
    const Request pending = communicator.start(mailbox.receive_from(previous, 999));
    EXPECT_FALSE(pending.done());
    Checker(communicator).check({.count = 999});
    communicator.run(mailbox.send_to(next, 999));
    pending.wait();
    mailbox.verify();
  });
}

INSTANTIATE_TEST_SUITE_P(, Exchange, ::testing::ValuesIn(every_shape()), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace shunt::testing
