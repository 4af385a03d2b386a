// Calls that repeat a shape, and so take decisions and routines over from earlier ones.
#include <gmock/gmock.h>

#include <random>

#include "api/trial.hpp"
#include "support/seed.hpp"
#include "support/throws.hpp"

namespace shunt::testing {
namespace {

class RepeatedCalls : public ::testing::TestWithParam<JobShape> {};

// The sizes lie on both sides of what is packed beside the header, of one slice, and of what gets a routine.
TEST_P(RepeatedCalls, FollowTheirBuffersAndRoots) {
  run_job(GetParam(), [](Communicator& communicator) {
    Checker checker(communicator);
    for (const Collective collective : kEvenCollectives) {
      for (const std::size_t count : {4, 22, 23, 8192, 8300}) {
        for (int call = 0; call < 4; ++call) checker.check_varied({.collective = collective, .count = count});
      }
    }
  });
}

TEST_P(RepeatedCalls, AreToldApartAmongMoreShapesThanAreKept) {
  const std::uint64_t seed = test_seed();
  run_job(GetParam(), [&](Communicator& communicator) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
    Checker checker(communicator);
    for (int call = 0; call < 400; ++call) {
      checker.check_varied({.collective = pick(kReducing),
                            .type = pick(std::array{DataType::int32, DataType::float32}),
                            .op = pick(std::array{ReduceOp::sum, ReduceOp::max, ReduceOp::avg, ReduceOp::premul_sum}),
                            .count = 3 + random() % 2});
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Shapes, RepeatedCalls, ::testing::ValuesIn(few_shapes()), ::testing::PrintToStringParamName());

TEST(RepeatedCall, IsStillComparedWithThePeers) {
  run_job({.ranks = 2, .options = {{"SHUNT_LOG", "off"}}}, [](Communicator& communicator) {
    std::array<std::int32_t, 2> values{};
    const auto sum = [&](int count) {
      communicator.run(all_reduce(values.data(), values.data(), count, DataType::int32));
    };
    for (int call = 0; call < 6; ++call) sum(1 + call % 2);
    EXPECT_THAT([&] { sum(1 + communicator.rank()); }, throws_error(ErrorCode::invalid_usage, "collective 6"));
  });
}

// The others cast no vote until they have staged the plan, and that must not pass for consent.
TEST(RepeatedCall, ChangesItsScheduleAtTheSameCallOnAllRanks) {
  run_job({.ranks = 5}, [](Communicator& communicator) {
    Checker checker(communicator);
    int proposer = 0;
    for (const char* name : {"ring", "tree", "direct", "ring"}) {
      if (communicator.rank() == proposer++) communicator.swap(Collective::all_reduce, name);
      repeat_until(communicator, [&] {
        for (int call = 0; call < 20; ++call) checker.check({.count = 2});
        return communicator.status().schedule == name;
      });
      const auto first = static_cast<std::int64_t>(communicator.status().migrations.back().first_call);
      std::array extremes{first, -first};
      communicator.run(all_reduce(extremes.data(), extremes.data(), 2, DataType::int64, ReduceOp::max));
      EXPECT_EQ(extremes[0], -extremes[1]);
    }
  });
}

}  // namespace
}  // namespace shunt::testing
