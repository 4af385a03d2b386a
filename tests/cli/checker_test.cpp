// The benchmark's "#wrong 0" is worth something only if its inputs are exact and a wrong result would be counted.
#include <gmock/gmock.h>

#include "cli/bench/bench.hpp"
#include "cli/bench/pattern.hpp"
#include "kernels/reduce.hpp"
#include "terminal/words.hpp"

namespace shunt::cli {
namespace {

using testing::HasSubstr;
using Bytes = std::vector<std::byte>;

Bytes contribution(const Pattern& pattern, int rank) {
  Bytes bytes(Tile::kPeriod * size_of(pattern.type));
  pattern.input(rank).fill(bytes.data(), Tile::kPeriod);
  if (pattern.op == ReduceOp::premul_sum) {
    kernels::multiply_kernel(pattern.type)(bytes.data(), bytes.data(), pattern.reduction(rank).factor.data(),
                                           Tile::kPeriod);
  }
  return bytes;
}

/// Combines the ranks in the order 0, stride, 2 * stride and so on, rounding at each step.
Bytes reduce_in_order(const Pattern& pattern, int stride) {
  Bytes result = contribution(pattern, 0);
  for (int step = 1; step < pattern.ranks; ++step) {
    const Bytes next = contribution(pattern, step * stride % pattern.ranks);
    kernels::combine_kernel(pattern.type, *pattern.op)(result.data(), result.data(), next.data(), Tile::kPeriod);
  }
  if (pattern.op == ReduceOp::avg) {
    kernels::divide_kernel(pattern.type)(result.data(), result.data(), pattern.ranks, Tile::kPeriod);
  }
  return result;
}

TEST(BenchPattern, HasOneResultInAnyOrder) {
  for (const DataType type : parse_types("all")) {
    for (const ReduceOp op : parse_ops("all")) {
      for (const auto& [ranks, stride] : {std::pair{1, 1}, {3, 2}, {19, 1}, {19, 7}}) {
        const Pattern pattern{type, op, ranks};
        EXPECT_EQ(pattern.reduced().count_wrong(reduce_in_order(pattern, stride).data(), 0, Tile::kPeriod), 0)
            << name_of(type) << " " << name_of(op) << " on " << ranks;
      }
    }
  }
}

TEST(BenchPattern, ShowsALostRankAndMisplacedData) {
  for (const DataType type : parse_types("all")) {
    const Pattern pattern{type, ReduceOp::sum, 2};
    EXPECT_GT(pattern.reduced().count_wrong(contribution(pattern, 0).data(), 0, Tile::kPeriod), Tile::kPeriod / 2);
    EXPECT_GT(pattern.reduced().count_wrong(reduce_in_order(pattern, 1).data(), 4096, 1000), 500);
  }
}

/// A job of one rank whose float calls go wrong in a chosen way.
class FaultyBackend final : public Backend {
 public:
  enum class Fault { flips_a_bit, writes_only_once };

  explicit FaultyBackend(Fault fault) : fault_(fault) {}

  [[nodiscard]] std::string description() const override { return "faulty"; }
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  [[nodiscard]] bool can_reduce(DataType /*type*/, ReduceOp /*op*/) const override { return true; }
  [[nodiscard]] std::optional<Status> status() const override { return std::nullopt; }

  void run(const Operation& call) override {
    const bool measured = call.type == DataType::float32;
    if (call.count == 0 || (measured && fault_ == Fault::writes_only_once && std::exchange(wrote_, true))) return;
    std::memmove(call.output, call.input, call.count * size_of(call.type));
    if (measured && fault_ == Fault::flips_a_bit) static_cast<std::byte*>(call.output)[call.count * 3] ^= std::byte{1};
  }

  void run(const std::vector<Operation>& group) override {
    for (const Operation& call : group) run(call);
  }

 private:
  Fault fault_;
  bool wrote_ = false;
};

std::string output_of_failing_bench(const BenchOptions& options, FaultyBackend::Fault fault) {
  FaultyBackend backend(fault);
  testing::internal::CaptureStdout();
  const int status = bench(options, backend);
  std::string output = testing::internal::GetCapturedStdout();
  EXPECT_EQ(status, 1) << output;
  return output;
}

TEST(BenchChecker, CountsOneFlippedBit) {
  BenchOptions options{.min_bytes = 100'000, .max_bytes = 100'000, .iterations = 3};
  EXPECT_THAT(output_of_failing_bench(options, FaultyBackend::Fault::flips_a_bit), HasSubstr("values : 2 FAILED"));
  options.timeline = true;
  EXPECT_THAT(output_of_failing_bench(options, FaultyBackend::Fault::flips_a_bit), HasSubstr("values : 3 FAILED"));
}

TEST(BenchChecker, DoesNotTakeAnEarlierResultForANewOne) {
  BenchOptions options{.min_bytes = 4000, .max_bytes = 4000, .iterations = 2, .warmup_iterations = 0};
  EXPECT_THAT(output_of_failing_bench(options, FaultyBackend::Fault::writes_only_once), HasSubstr("1000 FAILED"));
  options.timeline = true;
  EXPECT_THAT(output_of_failing_bench(options, FaultyBackend::Fault::writes_only_once), HasSubstr("1000 FAILED"));
}

}  // namespace
}  // namespace shunt::cli
