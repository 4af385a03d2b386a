#include "adapt/probation.hpp"

#include <gtest/gtest.h>

namespace shunt::adapt {
namespace {

TEST(Probation, AMildFindingDoesNotHoldALinkThatIsNoLongerDead) {
  const Terrain terrain{{{"host0", 0, {1, 1}, {}}, {"host1", 1, {1, 1}, {}}}, {"rail0", "rail1"}};
  constexpr double kSoundRate = 1e6;
  Probation probation(terrain);
  Instant now{};
  const auto survey = [&](Findings findings) {
    probation.review(findings, kSoundRate, now += std::chrono::seconds(1));
    return findings;
  };
  const Finding dead{1, 1, 0, 0};
  const Finding mild{1, 0, 1, 0.63};
  survey({dead});
  survey({});
  ASSERT_EQ(survey({mild}), (Findings{dead, mild})) << "a relapse brings back what was known";

  for (int check = 0; check < 20; ++check) {
    for (const Leg& leg : probation.plan_check(now += std::chrono::seconds(1)).legs)
      probation.judge({leg, 0.7 * kSoundRate}, now);
  }
  EXPECT_EQ(survey({mild}), Findings{mild});
}

}  // namespace
}  // namespace shunt::adapt
