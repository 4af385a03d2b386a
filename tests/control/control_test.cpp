// The parts of the control plane that need no job. tests/api covers the rest.
#include <gtest/gtest.h>

#include "control/launcher.hpp"
#include "control/roll_call.hpp"

namespace shunt::control {
namespace {

using namespace std::chrono_literals;

std::string text_of(const std::optional<Error>& error) { return error ? error->what() : ""; }

TEST(RollCall, ComparesSignaturesOfTheSameCallOnly) {
  RollCall roll_call(4);
  EXPECT_FALSE(roll_call.on_waiting(0, 5, "barrier"));
  EXPECT_FALSE(roll_call.on_waiting(1, 6, "gather"));
  EXPECT_FALSE(roll_call.on_waiting(2, 5, "barrier"));
  EXPECT_EQ(text_of(roll_call.on_waiting(3, 6, "reduce")),
            "ranks differ in collective 6: rank 1 called gather, but rank 3 called reduce");
}

TEST(RollCall, SaysWhoIsMissing) {
  RollCall roll_call(3);
  roll_call.on_waiting(0, 1, "barrier");
  roll_call.on_waiting(2, 1, "barrier");
  EXPECT_EQ(text_of(roll_call.on_timed_out(1, "late")), "late; no sign that rank 1 entered the call");
  roll_call.on_waiting(1, 0, "barrier");
  EXPECT_EQ(text_of(roll_call.on_timed_out(1, "late")), "late; rank 1 last waited in the collective before");
  roll_call.on_waiting(1, 1, "barrier");
  EXPECT_EQ(text_of(roll_call.on_timed_out(1, "late")), "late; every rank is in the call, so a link is stuck");
}

TEST(RollCall, GivesARefusedRankTimeToRetry) {
  RollCall roll_call(2);
  roll_call.on_refused(1, 3, "null", Instant{});
  EXPECT_FALSE(roll_call.check_refusals(Instant{} + 5s)) << "nobody waits for it";
  roll_call.on_waiting(0, 3, "barrier");
  EXPECT_FALSE(roll_call.check_refusals(Instant{} + 500ms));
  EXPECT_EQ(text_of(roll_call.check_refusals(roll_call.deadline(Instant{}))),
            "rank 1 never entered collective 3, since its call was refused: null");
  roll_call.on_retried(1);
  EXPECT_FALSE(roll_call.check_refusals(Instant{} + 5s));
}

TEST(Launcher, ReadsSlurmNodeLists) {
  EXPECT_EQ(first_slurm_host("node7"), "node7");
  EXPECT_EQ(first_slurm_host("a,b"), "a");
  EXPECT_EQ(first_slurm_host("gpu[03-05,9],cpu1"), "gpu03");
  EXPECT_EQ(first_slurm_host("rack[2,4]-node[10]-ib,x"), "rack2-node10-ib");
}

}  // namespace
}  // namespace shunt::control
