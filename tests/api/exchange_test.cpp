// Uneven all-to-all, barrier, and sends and receives.
#include <gtest/gtest.h>

#include <atomic>
#include <deque>

#include "api/trial.hpp"

namespace shunt::testing {
namespace {

constexpr DataType kType = DataType::bfloat16;
constexpr std::size_t kSize = size_of(kType);

Bytes message(int from, int to, std::size_t count, int round) {
  return noise(count * kSize, (round * 8 + from) * 8 + to);
}

/// Some blocks are empty, rank 1 sends nothing in the first round, and a few blocks take many slices.
std::size_t uneven_count(int from, int to, int round) {
  constexpr std::array<std::size_t, 7> kCounts{5, 0, 1, 1000, 0, 77, 200'001};
  return from == 1 && round == 0 ? 0 : kCounts.at((3 * from + 2 * to + round) % kCounts.size());
}

/// Blocks in the reverse order of the ranks, with gaps between them.
std::vector<Extent> scattered_blocks(int ranks, const std::function<std::size_t(int)>& count_of) {
  std::vector<Extent> blocks(ranks);
  std::size_t end = 0;
  for (int peer = ranks - 1; peer >= 0; --peer) {
    blocks[peer] = {end + peer % 3, count_of(peer)};
    end = blocks[peer].offset + blocks[peer].count;
  }
  return blocks;
}

void check_uneven_all_to_all(Communicator& communicator, int round, bool in_place) {
  const int rank = communicator.rank();
  const auto sent = scattered_blocks(communicator.size(), [&](int peer) { return uneven_count(rank, peer, round); });
  const auto received =
      scattered_blocks(communicator.size(), [&](int peer) { return uneven_count(peer, rank, round); });
  const std::size_t size = kSize * std::max(sent[0].offset + sent[0].count, received[0].offset + received[0].count);
  GuardedBuffer input(size, round);
  GuardedBuffer separate(in_place ? 0 : size, 3);
  GuardedBuffer& output = in_place ? input : separate;
  for (int peer = 0; peer < communicator.size(); ++peer) {
    input.fill(sent[peer].offset * kSize, message(rank, peer, sent[peer].count, round));
  }
  for (int peer = 0; peer < communicator.size(); ++peer) {
    output.expect(received[peer].offset * kSize, message(peer, rank, received[peer].count, round));
  }
  communicator.run(all_to_all_v(input.at(0), sent, output.at(0), received, kType));
  ASSERT_TRUE(input.verify()) << "round " << round;
  ASSERT_TRUE(output.verify()) << "round " << round;
}

/// Makes sends and receives, and keeps their buffers for a check at the end.
class Mailbox {
 public:
  explicit Mailbox(const Communicator& communicator) : rank_(communicator.rank()) {}

  Operation send_to(int peer, std::size_t count, int round = 0) {
    GuardedBuffer& buffer = buffers_.emplace_back(count * kSize, 1);
    buffer.fill(0, message(rank_, peer, count, round));
    return send(buffer.at(0), count, kType, peer);
  }

  Operation receive_from(int peer, std::size_t count, int round = 0) {
    GuardedBuffer& buffer = buffers_.emplace_back(count * kSize, 5);
    buffer.expect(0, message(peer, rank_, count, round));
    return receive(buffer.at(0), count, kType, peer);
  }

  void verify() const {
    for (const GuardedBuffer& buffer : buffers_) ASSERT_TRUE(buffer.verify());
  }

 private:
  int rank_;
  std::deque<GuardedBuffer> buffers_;
};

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
