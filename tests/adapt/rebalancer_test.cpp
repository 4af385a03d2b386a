#include "adapt/rebalancer.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <random>

#include "support/seed.hpp"

namespace shunt::adapt {
namespace {

/// Lanes with fixed rates and noisy timing. As in a job, speeds take effect a few calls after the one that was timed.
class Simulation {
 public:
  Simulation(int lanes, double call_seconds, double noise)
      : rates(lanes, 1),
        call_seconds_(call_seconds),
        noise_(noise),
        rebalancer_(std::vector<std::uint64_t>(lanes, 1)) {}

  /// The time of one call, over the least that the rates allow.
  double call() {
    const Speeds speeds = pipeline_.front();
    const Measurement measurement = measure(speeds.empty() ? Speeds(rates.size(), kFullSpeed) : speeds);
    const std::optional<Speeds> better = rebalancer_.observe(speeds, 16 << 20, measurement);
    moves += better ? 1 : 0;
    pipeline_.push_back(better.value_or(pipeline_.back()));
    pipeline_.pop_front();
    seconds += measurement.duration;
    return measurement.duration / (call_seconds_ * measurement.lanes / std::reduce(rates.begin(), rates.end()));
  }

  /// The greatest such ratio.
  double run_for(double duration) {
    double worst = 0;
    for (const double end = seconds + duration; seconds < end;) worst = std::max(worst, call());
    return worst;
  }

  [[nodiscard]] const std::optional<Verdict>& verdict() const { return rebalancer_.verdict(); }

  std::vector<double> rates;
  int moves = 0;
  double seconds = 0;

 private:
  Measurement measure(const Speeds& speeds) {
    Measurement measurement{.lanes = static_cast<int>(rates.size())};
    const double total = std::reduce(speeds.begin(), speeds.end());
    for (int lane = 0; lane < measurement.lanes; ++lane) {
      const double delay = std::uniform_real_distribution(1.0, 1 + noise_)(random_);
      measurement.latest[lane] = call_seconds_ * measurement.lanes * speeds[lane] / total / rates[lane] * delay;
    }
    measurement.earliest = measurement.latest;
    measurement.duration = std::ranges::max(measurement.latest);
    return measurement;
  }

  double call_seconds_;
  double noise_;
  Rebalancer rebalancer_;
  std::deque<Speeds> pipeline_{3};
  std::mt19937_64 random_{testing::test_seed()};
};

TEST(Rebalancer, LeavesNoisyHealthyLanesAlone) {
  for (const int lanes : {2, 4, 8}) {
    for (const double call_seconds : {0.002, 0.5}) {
      Simulation simulation(lanes, call_seconds, 0.1);
      simulation.run_for(200);
      EXPECT_EQ(simulation.moves, 0) << lanes << " lanes";
      EXPECT_FALSE(simulation.verdict());
    }
  }
}

TEST(Rebalancer, IgnoresOneSlowCall) {
  Simulation simulation(2, 0.5, 0.01);
  for (int spike = 0; spike < 10; ++spike) {
    simulation.rates[1] = 0.1;
    simulation.call();
    simulation.rates[1] = 1;
    simulation.run_for(2);
  }
  EXPECT_EQ(simulation.moves, 0);
}

class SlowLane : public ::testing::TestWithParam<std::tuple<int, double>> {};
INSTANTIATE_TEST_SUITE_P(, SlowLane,
                         ::testing::Combine(::testing::Values(2, 4, 8), ::testing::Values(0.02, 0.1, 0.3, 0.6)));

TEST_P(SlowLane, LosesItsShareInOneStepAndGetsItBack) {
  const auto [lanes, speed] = GetParam();
  Simulation simulation(lanes, 0.5, 0.02);
  simulation.run_for(5);
  simulation.rates[1] = speed;
  for (int call = 0; call < 4; ++call) simulation.call();
  EXPECT_LT(simulation.run_for(60), 1.08);
  EXPECT_EQ(simulation.moves, 1);
  const Verdict verdict = simulation.verdict().value_or(Verdict{});
  EXPECT_EQ(verdict.lane, 1);
  EXPECT_NEAR(verdict.speed, speed, speed / 10);

  simulation.rates[1] = 1;
  simulation.run_for(10);
  EXPECT_LT(simulation.run_for(20), 1.03);
  EXPECT_FALSE(simulation.verdict());
}

TEST(Rebalancer, FollowsFaultsThatMoveAndOverlap) {
  std::mt19937_64 random(testing::test_seed());
  Simulation simulation(4, 0.05, 0.02);
  for (int fault = 0; fault < 50; ++fault) {
    simulation.rates[1 + random() % 3] = std::array{0.05, 0.2, 0.5, 1.0}[random() % 4];
    simulation.run_for(10);
    const int moves = simulation.moves;
    EXPECT_LT(simulation.run_for(10), 1.1) << "fault " << fault;
    EXPECT_EQ(simulation.moves, moves) << "fault " << fault;
  }
}

Measurement with_choked(const std::vector<Path>& paths) {
  wire::Context agreed;
  for (const Path& path : paths) contribute(agreed, Timing{.lanes = 2, .choked = {path}});
  return read_measurement(agreed, 2);
}

TEST(Telemetry, NamesAHostOnlyIfAllChokedPathsShareItAlone) {
  EXPECT_EQ(with_choked({{1, 2}, {2, 3}}).choked_host, 2);
  EXPECT_EQ(with_choked({{1, 2}}).choked_host, std::nullopt);
  EXPECT_EQ(with_choked({{1, 2}, {2, 1}}).choked_path, (Path{2, 1}));
  EXPECT_EQ(with_choked({{0, 1}, {2, 3}}).choked_host, std::nullopt);
}

TEST(Telemetry, ALateRankStallsNoLane) {
  using std::chrono::milliseconds;
  wire::Context agreed;
  contribute(agreed, Timing{.lanes = 2, .finish = {milliseconds(5100), milliseconds(5300)}});
  contribute(agreed, Timing{.lanes = 2, .finish = {milliseconds(100), milliseconds(300)}});
  const Measurement measurement = read_measurement(agreed, 2);
  EXPECT_NEAR(measurement.duration, 0.3, 1e-9);
  EXPECT_NEAR(measurement.stall(0), 0, 1e-9);
  EXPECT_NEAR(measurement.stall(1), 0.2, 1e-9);
}

}  // namespace
}  // namespace shunt::adapt
