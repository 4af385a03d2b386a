// Results on a device, against the scalar reference.
#include <random>

#include "api/determinism.hpp"
#include "api/exchanges.hpp"
#include "device/device_rank.hpp"
#include "support/seed.hpp"

namespace shunt::testing {
namespace {

void check_uneven(DeviceRank& rank, int round, bool in_place) {
  UnevenTrial trial(rank.communicator, round, in_place);
  for (GuardedBuffer* buffer : trial.buffers()) rank.mirror(*buffer);
  rank.run({rank.translate(trial.operation())});
  trial.verify();
}

/// One group with several messages to and from every rank. With 8 ranks it fills more than one kernel.
void check_transfers(DeviceRank& rank, const std::vector<std::size_t>& counts) {
  Mailbox mailbox(rank.communicator);
  std::vector<Operation> group;
  for (const bool sending : {true, false}) {
    for (int peer = 0; peer < rank.communicator.size(); ++peer) {
      for (int round = 0; round < std::ssize(counts); ++round) {
        const Operation operation =
            sending ? mailbox.send_to(peer, counts[round], round) : mailbox.receive_from(peer, counts[round], round);
        rank.mirror(mailbox.latest());
        group.push_back(rank.translate(operation));
      }
    }
  }
  rank.run(group);
  mailbox.verify();
}

void check_every_type_and_op(DeviceRank& rank, Collective collective) {
  std::mt19937_64 random(test_seed());
  std::vector<Call> calls;
  for (const DataType type : kAllTypes) {
    for (const ReduceOp op : kAllOps) {
      if (op != ReduceOp::sum && std::ranges::count(kReducing, collective) == 0) continue;
      calls.push_back({collective, type, op, 37 + random() % 64, static_cast<int>(random() % rank.communicator.size()),
                       static_cast<InPlace>(random() % 3), random() % 4 == 0});
    }
  }
  rank.check_all(calls);
}

void check_every_algorithm(DeviceRank& rank, std::size_t bytes) {
  Communicator& communicator = rank.communicator;
  for (const Collective collective : kEvenCollectives) {
    for (const std::string& algorithm : Schedule::algorithms(collective)) {
      communicator.swap(collective, algorithm);
      rank.check({.collective = collective});
      const std::size_t count = bytes / 4 / (collective == Collective::all_reduce ? 1 : communicator.size()) + 1;
      rank.check_all({{collective, DataType::int32, ReduceOp::avg, 50, communicator.size() - 1},
                      {collective, DataType::int32, ReduceOp::premul_sum, count, 1, InPlace::on_odd_ranks}});
      EXPECT_EQ(communicator.status().schedule, algorithm);
      communicator.run(barrier());
    }
  }
}

void check_sizes(DeviceRank& rank, const std::vector<std::size_t>& sizes) {
  const int ranks = rank.communicator.size();
  for (const Collective collective : kEvenCollectives) {
    const bool one_block =
        collective == Collective::all_reduce || collective == Collective::broadcast || collective == Collective::reduce;
    for (const std::size_t bytes : sizes) {
      rank.check({collective, DataType::bfloat16, ReduceOp::avg, bytes / 2 / (one_block ? 1 : ranks), ranks / 2,
                  InPlace::on_odd_ranks});
    }
  }
}

class Device : public ::testing::TestWithParam<JobShape> {};

TEST_P(Device, EveryCollectiveTypeAndOp) {
  run_on_devices(GetParam(), [](DeviceRank& rank) {
    for (const Collective collective : kEvenCollectives) check_every_type_and_op(rank, collective);
  });
}

TEST_P(Device, SizesAroundEachChangeOfProtocol) {
  run_on_devices(GetParam(), [](DeviceRank& rank) { check_sizes(rank, {0, 2, 64 << 10, (64 << 10) + 48, 300'006}); });
}

TEST_P(Device, UnevenExchangesAndTransfers) {
  run_on_devices(GetParam(), [](DeviceRank& rank) {
    check_uneven(rank, 0, false);
    check_uneven(rank, 1, true);
    check_transfers(rank, {70'001, 0, 1, 333, 5});
    rank.run({barrier()});
  });
}

INSTANTIATE_TEST_SUITE_P(, Device, ::testing::Values(JobShape{1}, JobShape{2}, JobShape{3, 2, 2}, JobShape{4, 1, 2}),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Long, Device,
                         ::testing::Values(JobShape{3}, JobShape{4}, JobShape{8}, JobShape{2, 1, 2}, JobShape{3, 1, 2},
                                           JobShape{8, 1, 2}, JobShape{8, 4, 2}),
                         ::testing::PrintToStringParamName());

TEST(DeviceAlgorithms, EachMatchesTheReference) {
  run_on_devices({3, 2, 2}, [](DeviceRank& rank) { check_every_algorithm(rank, 100'000); });
}

TEST(LongDeviceAlgorithms, EachMatchesTheReferenceOverManyRounds) {
  for (const JobShape& shape : {JobShape{4}, JobShape{5, 2, 2}, JobShape{8}}) {
    run_on_devices(shape, [](DeviceRank& rank) { check_every_algorithm(rank, 6 << 20); });
  }
}

// Rounding, saturation, signed zeros and NaNs: random bits give all of them, and the two executors must agree on each.
TEST(DeviceArithmetic, GivesTheHostsBits) {
  run_on_devices({2}, [](DeviceRank& rank) {
    std::mt19937_64 random(test_seed() + rank.communicator.rank());
    for (const DataType type : kAllTypes) {
      for (const ReduceOp op : kAllOps) {
        constexpr std::size_t kBytes = 6000;
        Bytes input(kBytes);
        for (std::byte& byte : input)
          byte = std::byte(random() % 4 == 0 ? std::array{0, 0x7f, 0x80, 0xff}[random() % 4] : random());
        const std::uint64_t factor = random();
        const Reduction reduction = op == ReduceOp::premul_sum ? premul_sum(&factor, type) : op;
        GuardedBuffer buffer(kBytes, 0);
        buffer.fill(0, input);
        rank.communicator.run(all_reduce(input.data(), input.data(), kBytes / size_of(type), type, reduction));
        buffer.expect(0, input);
        rank.mirror(buffer);
        rank.run({rank.translate(all_reduce(buffer.at(0), buffer.at(0), kBytes / size_of(type), type, reduction))});
        ASSERT_TRUE(buffer.verify()) << name_of(type) << " " << name_of(op);
      }
    }
  });
}

/// Passes each place where a kernel orders memory, often enough to reuse every slot.
void exercise_ordering(DeviceRank& rank) {
  for (int round = 0; round < 3; ++round) {
    rank.communicator.swap(Collective::all_reduce, round % 2 == 0 ? "ring" : "direct");
    rank.check_all(std::vector<Call>(8, {.count = 500}));
    rank.check_all({{.count = 40'000, .in_place = InPlace::yes},
                    {.count = 40'000},
                    {Collective::reduce_scatter, DataType::float32, ReduceOp::avg, 30'000},
                    {.collective = Collective::broadcast, .count = 30'000, .root = round % 2}});
    rank.communicator.run(barrier());
  }
  check_transfers(rank, {20'000, 20'000, 20'000, 20'000, 20'000, 20'000});
}

TEST(Ordering, WithinAHost) { run_on_devices({3}, exercise_ordering); }
TEST(Ordering, ThroughTheProxy) { run_on_devices({2, 1, 2}, exercise_ordering); }

TEST(DeviceDeterminism, AddsInThePromisedOrder) {
  const JobShape shape{5, 2, 2, {{"SHUNT_DETERMINISTIC", "1"}}};
  run_on_devices(shape, [&](DeviceRank& rank) {
    for (const Call& call : random_sums(shape, {31, 12000})) {
      RandomSum sum(shape, rank.communicator.rank(), call);
      for (GuardedBuffer* buffer : sum.buffers()) rank.mirror(*buffer);
      rank.run({rank.translate(sum.operation())});
      EXPECT_EQ(sum.wrong_elements(), 0) << name_of(call.collective) << ' ' << call.count;
    }
  });
}

}  // namespace
}  // namespace shunt::testing
