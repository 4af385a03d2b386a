#include <fmt/core.h>

#include "helpers.hpp"
#include "random_flow.hpp"
#include "schedule/check_programs.hpp"
#include "schedule/format.hpp"

namespace shunt::schedule {
namespace {

using ::testing::ElementsAre;
using enum Collective;

std::string describe(wire::Place place) {
  if (place == wire::kInput) return "input";
  if (place == wire::kOutput) return "output";
  return place == wire::kMessage ? "message" : "scratch";
}

/// The sends, then the receives, of each lane.
std::vector<std::string> listing(const Program& program) {
  std::vector<std::string> lines;
  for (const wire::Instruction& instruction : program.instructions) {
    std::string line =
        fmt::format("{}: {} = {}", instruction.step, describe(instruction.target), describe(instruction.source));
    if (instruction.operand != wire::kNone) line += " + " + describe(instruction.operand);
    if (instruction.after != wire::kNone) line += fmt::format(" after {}", instruction.after);
    lines.push_back(line);
  }
  return lines;
}

TEST(Lowering, TwoRanksTouchMemoryNoMoreThanTheyMust) {
  for (const char* algorithm : {"ring", "direct"}) {
    for (const Program& program : lower_all(make_builtin(algorithm, all_reduce, packed(2, 2)))) {
      EXPECT_THAT(listing(program), ElementsAre("0: message = input", "1: message = output after 0",
                                                "0: output = message + input", "1: output = message after 0"));
    }
  }
  for (const Program& program : lower_all(make_builtin("recursive_doubling", all_reduce, packed(2, 2)))) {
    EXPECT_THAT(listing(program), ElementsAre("0: message = input", "0: output = message + input after 0"));
  }
}

TEST(Lowering, NoBuiltinAllReduceNeedsScratch) {
  for (const std::string& algorithm : algorithms_for(all_reduce)) {
    for (const Program& program : lower_all(make_builtin(algorithm, all_reduce, packed(11, 3, 2)))) {
      EXPECT_TRUE(program.scratch.empty()) << algorithm;
    }
  }
}

TEST(Lowering, AnExchangeOfLongerMessagesGoesThroughScratch) {
  Model model = make_builtin("recursive_doubling", all_reduce, packed(2, 2));
  model.vts[0].flows.push_back(model.vts[0].flows[0]);
  EXPECT_EQ(refusal_of(model), "");
  EXPECT_THAT(listing(lower(model, 0)), ElementsAre("0: message = input", "0: message = input",
                                                    "0: scratch = message + input", "0: scratch = message + input",
                                                    "1: output = scratch after 0", "1: output = scratch after 1"));
}

TEST(Lowering, ARankWhoseResultIsItsInputCopiesIt) {
  for (const Builtin& builtin : all_builtins()) {
    EXPECT_THAT(listing(lower(builtin.make(packed(1, 1)), 0)), ElementsAre("0: output = input")) << builtin;
  }
}

TEST(Lowering, GapsBetweenStepsCostNoScratch) {
  const Program program = lower(one_flow(reduce, 3, {{10, 2, 1, true}, {90000, 1, 0, true}}), 1);
  EXPECT_THAT(listing(program), ElementsAre("1: message = scratch after 0", "0: scratch = message + input"));
  EXPECT_EQ(program.scratch.at(0).span, 1);
}

TEST(Lowering, VtsOnOneLaneSplitItByTheirShares) {
  Model model = one_flow(broadcast, 2, {{0, 0, 1}});
  model.vts.resize(17, VirtualTopology(model.vts[0]));
  model.vts[16].share = 3;
  EXPECT_EQ(refusal_of(model), "");
  ASSERT_EQ(lane_shares(model).size(), 16);
  EXPECT_EQ(lane_shares(model)[0], 4);
  const Program program = lower(model, 1);
  EXPECT_EQ(program.lanes[0].flow_count, 2);
  EXPECT_EQ(program.pieces[0].end, wire::kWhole / 4);
  EXPECT_EQ(program.pieces[1].begin, wire::kWhole / 4);
}

TEST(Lowering, RootedBuiltinsAreRightForEveryRoot) {
  for (const Builtin& builtin : all_builtins()) {
    if (!is_rooted(builtin.collective)) continue;
    const Model model = builtin.make(dealt(7, 3, 2));
    for (std::uint32_t root = 0; root < model.ranks; ++root) {
      EXPECT_EQ(error_of([&] { check_programs(builtin.collective, root, lower_all(model, root)); }), "") << builtin;
    }
  }
}

TEST(Lowering, RefusesARankOrRootThatTheScheduleLacks) {
  const Model model = make_builtin("ring", broadcast, packed(3, 1));
  EXPECT_THAT(error_of([&] { lower(model, 3); }), HasSubstr("has no rank 3"));
  EXPECT_THAT(error_of([&] { lower(model, 0, 3); }), HasSubstr("has no root 3"));
}

/// The symmetry turns the lowest digit, so every `turn`th position is a representative.
VirtualTopology random_vt(Random& random, Collective collective, std::uint32_t ranks, std::uint32_t turn) {
  const bool by_source = keyed_by_source(collective);
  const bool by_destination = keyed_by_destination(collective);
  VirtualTopology vt{random.one_in(5) ? UINT32_MAX : 1 + random.below(9)};
  for (std::uint32_t source = 0; source < (by_source ? ranks : 1); source += turn) {
    for (std::uint32_t destination = 0; destination < (by_destination ? ranks : 1);
         destination += by_source ? 1 : turn) {
      for (std::uint32_t flows = 1 + random.below(2); flows > 0; --flows) {
        const std::uint32_t share = random.one_in(5) ? UINT32_MAX : random.below(4) + (flows == 1 ? 1 : 0);
        vt.flows.push_back(RandomFlow(random, collective, ranks, {share, source, destination}).make());
      }
    }
  }
  return vt;
}

Model random_model(Random& random) {
  const std::uint32_t ranks = 1 + random.below(6);
  Model model{"random", random.pick(kScheduledCollectives), ranks, {}, random.permutation(ranks)};
  std::uint32_t turn = is_rooted(model.collective) ? 1 : 1 + random.below(ranks);
  while (ranks % turn != 0) --turn;
  model.symmetry = {{1, turn}};
  for (std::uint32_t vts = random.one_in(40) ? 18 : 1; vts > 0; --vts) {
    model.vts.push_back(random_vt(random, model.collective, ranks, turn));
  }
  return model;
}

TEST(Lowering, RandomSchedulesBecomeRightPrograms) {
  Random random;
  for (int trial = 0; trial < 1000; ++trial) {
    const Model model = random_model(random);
    const std::uint32_t root = random.below(model.ranks);
    ASSERT_EQ(refusal_of(model, Verified::Depth::flows), "") << to_json(model);
    ASSERT_EQ(error_of([&] { check_programs(model.collective, root, lower_all(model, root)); }), "") << to_json(model);
    ASSERT_EQ(error_of([&] { check_representatives(model); }), "") << to_json(model);
    ASSERT_TRUE(decode(trial % 2 == 0 ? to_binary(model) : to_json(model), "memory") == model) << to_json(model);
  }
}

}  // namespace
}  // namespace shunt::schedule
