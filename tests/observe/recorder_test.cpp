#include "observe/recorder.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "observe/record.pb.h"

namespace shunt::observe {
namespace {

TEST(CallRing, AReaderNeverSeesHalfACall) {
  CallRing ring;
  std::atomic<bool> is_done = false;
  const std::jthread writer([&] {
    for (std::uint64_t number = 0; number < 200'000; ++number) ring.add(number, {.count = 3 * number}, 5 * number, {});
    is_done = true;
  });
  for (bool was_done = false; !was_done;) {
    was_done = is_done;
    for (const CallEntry& call : ring.latest(CallRing::kSize)) {
      ASSERT_EQ(call.signature.count, 3 * call.number);
      ASSERT_EQ(call.bytes, 5 * call.number);
    }
  }
  EXPECT_EQ(ring.latest(SIZE_MAX).size(), CallRing::kSize);
  EXPECT_FALSE(ring.find(0));
}

TEST(Recorder, SamplesSpanAnyLifeInBoundedMemory) {
  constexpr std::uint64_t kSeconds = 100'000;
  Recorder recorder(2, nullptr);
  const Instant start = Clock::now();
  for (std::uint64_t second = 0; second < kSeconds; ++second) {
    const Instant begin = start + std::chrono::seconds(second);
    recorder.add_device_call({second, {}, 8, begin, begin + std::chrono::milliseconds(500)});
  }
  pb::Rank rank;
  recorder.describe(rank, true);
  ASSERT_GT(rank.samples_size(), 256);
  EXPECT_LE(rank.samples_size(), 513);
  for (int index = 1; index < rank.samples_size(); ++index) {
    EXPECT_LT(rank.samples(index).calls() - rank.samples(index - 1).calls(), kSeconds / 100);
  }
  EXPECT_EQ(rank.samples().rbegin()->bytes(), 8 * kSeconds);
}

}  // namespace
}  // namespace shunt::observe
