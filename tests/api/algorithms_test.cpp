// Each built-in algorithm, forced by SHUNT_ALGORITHM, and what rounding may and may not do to results.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "api/trial.hpp"
#include "support/seed.hpp"

namespace shunt::testing {
namespace {

bool has_algorithm(Collective collective, const std::string& algorithm) {
  return std::ranges::count(Schedule::algorithms(collective), algorithm) > 0;
}

std::set<std::string> every_algorithm() {
  std::set<std::string> names;
  for (const Collective collective : kEvenCollectives) {
    for (const std::string& name : Schedule::algorithms(collective)) names.insert(name);
  }
  return names;
}

void check_algorithm(Communicator& communicator, const std::string& algorithm) {
  SCOPED_TRACE(algorithm);
  Checker checker(communicator);
  for (const Collective collective : kEvenCollectives) {
    if (!has_algorithm(collective, algorithm)) continue;
    checker.check_varied({.collective = collective, .count = 1});
    checker.check_varied({.collective = collective, .type = DataType::float16, .op = ReduceOp::avg, .count = 101});
    checker.check_varied({.collective = collective, .type = DataType::int64, .op = ReduceOp::avg, .count = 13});
    const std::size_t many = (collective == Collective::all_reduce ? 150'000 : 75'000 / communicator.size()) + 1;
    checker.check({.collective = collective, .count = many, .in_place = InPlace::on_odd_ranks});
    if (communicator.size() > 1) {
      EXPECT_EQ(communicator.status().schedule, algorithm) << name_of(collective);
    }
  }
}

std::vector<float> random_floats(int rank, std::size_t count) {
  std::mt19937_64 random(test_seed() + rank);
  std::uniform_real_distribution<float> distribution(-1, 1);
  std::vector<float> values(count);
  for (float& value : values) value = distribution(random);
  return values;
}

void check_rounding(Communicator& communicator, ReduceOp op, std::size_t count) {
  const int ranks = communicator.size();
  std::vector<float> result = random_floats(communicator.rank(), count);
  communicator.run(all_reduce(result.data(), result.data(), count, DataType::float32, op));
  std::vector<float> of_rank_zero = result;
  communicator.run(broadcast(result.data(), of_rank_zero.data(), count, DataType::float32, 0));
  ASSERT_EQ(std::memcmp(result.data(), of_rank_zero.data(), count * size_of(DataType::float32)), 0);
  if (communicator.rank() != 0) return;

  std::vector<double> sums(count);
  for (int rank = 0; rank < ranks; ++rank) {
    std::ranges::transform(sums, random_floats(rank, count), sums.begin(), std::plus());
  }
  const double scale = op == ReduceOp::avg ? 1.0 / ranks : 1.0;
  const double tolerance = scale * ranks * ranks * std::numeric_limits<float>::epsilon();
  for (std::size_t index = 0; index < count; ++index) ASSERT_NEAR(result[index], scale * sums[index], tolerance);
}

class Algorithms : public ::testing::TestWithParam<JobShape> {};

TEST_P(Algorithms, EachMatchesTheReference) {
  for (const std::string& algorithm : every_algorithm()) {
    JobShape shape = GetParam();
    // The inputs are exact in any order, so algorithms whose ranks add in different orders can take floats too.
    shape.options = {{"SHUNT_ALGORITHM", algorithm}, {"SHUNT_SAME_BITS", "0"}};
    run_job(shape, [&](Communicator& communicator) { check_algorithm(communicator, algorithm); });
  }
}

INSTANTIATE_TEST_SUITE_P(, Algorithms, ::testing::ValuesIn(few_shapes()), ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Long, Algorithms, ::testing::ValuesIn(every_shape()), ::testing::PrintToStringParamName());

class Rounding : public ::testing::TestWithParam<JobShape> {};

TEST_P(Rounding, AllRanksGetTheSameBitsForRandomFloats) {
  const JobShape& given = GetParam();
  const Shape cluster{given.ranks, given.ranks_per_host > 0 ? given.ranks_per_host : given.ranks, given.rails};
  std::vector<std::string> algorithms{"auto"};
  std::ranges::copy_if(
      Schedule::algorithms(Collective::all_reduce), std::back_inserter(algorithms),
      [&](const auto& name) { return Schedule::builtin(name, Collective::all_reduce, cluster).same_bits(); });
  for (const std::string& algorithm : algorithms) {
    run_job({given.ranks, given.ranks_per_host, given.rails, {{"SHUNT_ALGORITHM", algorithm}}},
            [&](Communicator& communicator) {
              SCOPED_TRACE(algorithm);
              check_rounding(communicator, ReduceOp::sum, 63);
              check_rounding(communicator, ReduceOp::avg, 20'001);
            });
  }
}

TEST_P(Rounding, AnAverageDoesNotOverflowAndKeepsInfinityAndNan) {
  run_job(GetParam(), [](Communicator& communicator) {
    constexpr DataType kType = DataType::float16;
    const bool is_last = communicator.rank() == communicator.size() - 1;
    const std::array inputs{60'000.0, is_last ? -HUGE_VAL : 1.0, is_last ? std::nan("") : 1.0};
    std::array<std::uint16_t, inputs.size()> values{};
    std::ranges::transform(inputs, values.begin(), [](double input) { return encode(kType, input); });
    communicator.run(all_reduce(values.data(), values.data(), values.size(), kType, ReduceOp::avg));
    EXPECT_NEAR(decode(kType, values[0]), 60'000, 60'000 * 0x1p-11 * communicator.size());
    EXPECT_EQ(decode(kType, values[1]), -HUGE_VAL);
    EXPECT_TRUE(std::isnan(decode(kType, values[2])));
  });
}

INSTANTIATE_TEST_SUITE_P(, Rounding,
                         ::testing::Values(JobShape{2}, JobShape{3}, JobShape{8}, JobShape{4, 1, 2}, JobShape{7, 3, 2}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace shunt::testing
