// Every collective, type and op against the scalar reference, on every shape of job.
#include <gtest/gtest.h>

#include <set>

#include "api/trial.hpp"

namespace shunt::testing {
namespace {

constexpr std::array kPlaces{InPlace::no, InPlace::yes, InPlace::on_odd_ranks};

/// A count for which the call's larger buffer has a little over `bytes`.
std::size_t count_for(Collective collective, DataType type, int ranks, std::size_t bytes) {
  const bool has_one_block =
      collective == Collective::all_reduce || collective == Collective::broadcast || collective == Collective::reduce;
  return bytes / size_of(type) / (has_one_block ? 1 : ranks) + 3;
}

class Collectives : public ::testing::TestWithParam<JobShape> {
 protected:
  static void run_checks(const std::function<void(Checker&)>& body) {
    run_job(GetParam(), [&](Communicator& communicator) {
      Checker checker(communicator);
      body(checker);
    });
  }

  const int ranks_ = GetParam().ranks;
};

TEST_P(Collectives, EveryTypeAndOp) {
  run_checks([](Checker& checker) {
    for (const DataType type : kAllTypes) {
      for (const Collective collective : kEvenCollectives) {
        for (const ReduceOp op : kAllOps) {
          if (op != ReduceOp::sum && std::ranges::count(kReducing, collective) == 0) continue;
          checker.check_varied({.collective = collective, .type = type, .op = op, .count = 37});
        }
      }
    }
  });
}

TEST_P(Collectives, SmallCountsInPlaceAndNot) {
  run_checks([&](Checker& checker) {
    for (const Collective collective : kEvenCollectives) {
      for (const int count : std::set{0, 1, ranks_ - 1, 1025}) {
        for (const InPlace in_place : kPlaces) {
          checker.check({.collective = collective,
                         .count = static_cast<std::size_t>(count),
                         .root = ranks_ / 2,
                         .in_place = in_place,
                         .misaligned = count % 2 == 1});
        }
      }
    }
  });
}

TEST_P(Collectives, EveryRoot) {
  run_checks([&](Checker& checker) {
    for (const Collective collective : kRooted) {
      for (int root = 0; root < ranks_; ++root) {
        checker.check({.collective = collective, .count = 101, .root = root, .in_place = InPlace::on_odd_ranks});
      }
    }
  });
}

class LargeCollectives : public Collectives {};
INSTANTIATE_TEST_SUITE_P(, LargeCollectives, ::testing::ValuesIn(few_shapes()), ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Long, LargeCollectives, ::testing::ValuesIn(every_shape()),
                         ::testing::PrintToStringParamName());

// Averages and pre-multiplied sums pass over the data once more, which must cover every slice exactly once.
TEST_P(LargeCollectives, SeveralMebibytes) {
  run_checks([&](Checker& checker) {
    const auto check = [&](Collective collective, DataType type, ReduceOp op, std::size_t mebibytes) {
      const std::size_t count = count_for(collective, type, ranks_, mebibytes << 20);
      checker.check_varied({.collective = collective, .type = type, .op = op, .count = count});
    };
    for (const Collective collective : kEvenCollectives) check(collective, DataType::float32, ReduceOp::sum, 3);
    check(Collective::all_reduce, DataType::bfloat16, ReduceOp::avg, 1);
    check(Collective::reduce_scatter, DataType::int64, ReduceOp::avg, 1);
    check(Collective::reduce, DataType::uint8, ReduceOp::premul_sum, 1);
  });
}

TEST_P(Collectives, BuffersThatOnlyTheRootUsesMayBeNullElsewhere) {
  run_job(GetParam(), [](Communicator& communicator) {
    for (const Collective collective : kRooted) {
      const Trial trial(communicator, {.collective = collective, .count = 9});
      Operation operation = trial.operation();
      const bool root_sends = collective == Collective::broadcast || collective == Collective::scatter;
      if (communicator.rank() != 0 && root_sends) operation.input = nullptr;
      if (communicator.rank() != 0 && !root_sends) operation.output = nullptr;
      communicator.run(operation);
      ASSERT_TRUE(trial.verify());
    }
  });
}

TEST_P(Collectives, PayloadTakesSharedMemoryWithinAHostAndEveryRailBetweenHosts) {
  const JobShape& shape = GetParam();
  run_job(shape, [&](Communicator& communicator) {
    Checker(communicator).check({.collective = Collective::all_to_all, .count = 1 << 15});
    const Status status = communicator.status();
    const int per_host = shape.ranks_per_host > 0 ? shape.ranks_per_host : ranks_;
    const int on_this_host = std::min(per_host, ranks_ - communicator.rank() / per_host * per_host);
    EXPECT_EQ(status.shared_memory_bytes_sent > 0, on_this_host > 1);
    const auto rails_used = std::ranges::count_if(status.rail_bytes_sent, [](auto bytes) { return bytes > 0; });
    EXPECT_EQ(rails_used, per_host < ranks_ ? shape.rails : 0);
  });
}

INSTANTIATE_TEST_SUITE_P(, Collectives, ::testing::ValuesIn(every_shape()), ::testing::PrintToStringParamName());

// With a last cache of up to 32 MiB, such an output is streamed to memory, unless the schedule reads it again.
TEST(Outputs, ThatOutgrowTheCachesAreRight) {
  for (const int ranks : {2, 3}) {
    run_job({.ranks = ranks}, [&](Communicator& communicator) {
      Checker checker(communicator);
      for (const Collective collective : {Collective::all_reduce, Collective::all_gather, Collective::all_to_all}) {
        checker.check({.collective = collective,
                       .count = count_for(collective, DataType::int32, ranks, 16 << 20),
                       .in_place = InPlace::on_odd_ranks,
                       .misaligned = true});
      }
    });
  }
}

TEST(Average, DoesNotOverflowWhereTheSumWould) {
  run_job({.ranks = 3}, [](Communicator& communicator) {
    float value = std::ldexp(1.0F + 0.25F * static_cast<float>(communicator.rank()), 127);
    communicator.run(all_reduce(&value, &value, 1, DataType::float32, ReduceOp::avg));
    EXPECT_EQ(value, std::ldexp(1.25F, 127));
  });
}

}  // namespace
}  // namespace shunt::testing
