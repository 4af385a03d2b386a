#include <set>

#include "helpers.hpp"
#include "schedule/check_programs.hpp"
#include "schedule/format.hpp"

namespace shunt::schedule {
namespace {

class EveryBuiltin : public ::testing::TestWithParam<Builtin> {};
INSTANTIATE_TEST_SUITE_P(, EveryBuiltin, ::testing::ValuesIn(all_builtins()), ::testing::PrintToStringParamName());

TEST_P(EveryBuiltin, IsRightForAnyRanksAndPlacement) {
  for (const std::uint32_t ranks : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20}) {
    for (const Placement& placement :
         {packed(ranks, ranks, 4), packed(ranks, 1), packed(ranks, 4), dealt(ranks, 3, 2)}) {
      const Model model = GetParam().make(placement);
      ASSERT_EQ(refusal_of(model), "") << ranks << " ranks";
      ASSERT_EQ(error_of([&] { check_representatives(model); }), "") << ranks << " ranks";
    }
  }
}

TEST_P(EveryBuiltin, IsSmallAndRightAtAThousandRanks) {
  EXPECT_EQ(refusal_of(GetParam().make(dealt(1024, 128))), "");
  EXPECT_EQ(refusal_of(GetParam().make(packed(1001, 8)), Verified::Depth::flows), "");
  EXPECT_LT(to_binary(GetParam().make(packed(1024, 8, 8))).size(), 128 << 10);
  EXPECT_LT(to_binary(GetParam().make(packed(1023, 8, 8))).size(), 400 << 10);
}

TEST_P(EveryBuiltin, GivesEachRailItsOwnLane) {
  EXPECT_EQ(GetParam().make(packed(6, 6, 3)).vts.size(), 1);
  const Model model = GetParam().make(packed(6, 2, 3));
  EXPECT_THAT(lane_shares(model), ::testing::ElementsAre(1, 1, 1));
  for (const Program& program : lower_all(model)) {
    for (const wire::Route& route : program.routes) EXPECT_EQ(route.rail, route.lane);
  }
}

TEST_P(EveryBuiltin, GivesAllRanksTheSameBitsUnlessItIsTrivanceLatency) {
  for (const std::uint32_t ranks : {3, 8, 9, 13}) {
    EXPECT_EQ(Verified::make(GetParam().make(packed(ranks, 2)), Verified::Depth::flows)->same_bits(),
              GetParam().algorithm != "trivance_latency");
  }
}

std::size_t steps_of(const std::string& algorithm, std::uint32_t ranks) {
  const Model model = make_builtin(algorithm, Collective::all_reduce, packed(ranks, 1));
  return model.vts[0].flows[0].transfers.back().step + 1;
}

TEST(Builtin, TakesTheStepsThatItsAlgorithmPromises) {
  EXPECT_EQ(steps_of("ring", 12), 22);
  EXPECT_EQ(steps_of("direct", 12), 2);
  EXPECT_EQ(steps_of("halving_doubling", 16), 8);
  EXPECT_EQ(steps_of("halving_doubling", 17), 10);
  EXPECT_EQ(steps_of("recursive_doubling", 16), 4);
  EXPECT_EQ(steps_of("recursive_doubling", 17), 6);
  EXPECT_EQ(steps_of("trivance", 27), 6);
  EXPECT_EQ(steps_of("trivance", 80), 8);
  EXPECT_EQ(steps_of("trivance_latency", 27), 3);
}

TEST(Builtin, BandwidthOptimalOnesSendTwoPiecesForEachOtherRank) {
  for (const char* algorithm : {"ring", "direct", "halving_doubling", "trivance", "two_level"}) {
    for (const Program& program : lower_all(make_builtin(algorithm, Collective::all_reduce, packed(12, 4)))) {
      EXPECT_EQ(program.lanes[0].sends.count, 22) << algorithm;
      EXPECT_EQ(program.lanes[0].largest_piece, wire::kWhole / 12 + 1) << algorithm;
    }
  }
}

TEST(Builtin, NoRankIsAnInnerNodeOfBothTrees) {
  for (std::uint32_t ranks = 2; ranks < 40; ++ranks) {
    const Model model = make_builtin("tree", Collective::all_reduce, packed(ranks, 1));
    ASSERT_EQ(model.vts[0].flows.size(), 2);
    std::vector<int> children(ranks);
    for (const Flow& flow : model.vts[0].flows) {
      for (const Transfer& transfer : flow.transfers) children[transfer.to] += transfer.reduce ? 1 : 0;
    }
    EXPECT_THAT(children, ::testing::Each(::testing::Le(2))) << ranks << " ranks";
  }
}

TEST(Builtin, RingLeavesEachHostOnce) {
  const Placement placement = dealt(11, 3);
  const std::vector<Program> programs = lower_all(make_builtin("ring", Collective::all_reduce, placement));
  int crossings = 0;
  for (std::uint32_t rank = 0; rank < programs.size(); ++rank) {
    const std::uint32_t next = programs[rank].routes[programs[rank].instructions.front().route].peer;
    if (placement.host_of[next] != placement.host_of[rank]) ++crossings;
  }
  EXPECT_EQ(crossings, 3);
}

TEST(Builtin, EachRankReducesItsOwnerShare) {
  const std::vector<std::uint32_t> shares{1, 0, 4, 3};
  const Model model = make_builtin("direct", Collective::all_reduce, dealt(4, 2), shares);
  ASSERT_EQ(refusal_of(model), "");
  for (std::uint32_t rank = 0; rank < 4; ++rank) {
    const Program program = lower(model, rank);
    const wire::Instruction& first = program.instructions[program.lanes[0].receives.begin];
    ASSERT_NE(first.operand, wire::kNone);
    EXPECT_EQ(program.pieces[first.piece].end - program.pieces[first.piece].begin, wire::kWhole / 8 * shares[rank]);
    EXPECT_EQ(program.lanes[0].largest_piece, wire::kWhole / 2);
  }
}

TEST(Builtin, OwnerSharesStaySmallAtAThousandRanks) {
  const Model model = make_builtin("direct", Collective::all_reduce, packed(1024, 8, 2), Random().permutation(1024));
  EXPECT_EQ(refusal_of(model), "");
  EXPECT_LT(to_binary(model).size(), 32 << 10);
}

TEST(Builtin, DirectAllToAllMovesEachBlockInOneInstruction) {
  const Program program = lower(make_builtin("direct", Collective::all_to_all, dealt(5, 2)), 3);
  EXPECT_TRUE(program.scratch.empty());
  std::set<std::uint32_t> destinations;
  std::set<std::uint32_t> sources;
  for (const wire::Instruction& instruction : program.instructions) {
    const wire::Piece& piece = program.pieces[instruction.piece];
    const std::uint32_t peer = instruction.route == wire::kNone ? 3 : program.routes[instruction.route].peer;
    EXPECT_EQ(piece.end - piece.begin, wire::kWhole);
    EXPECT_EQ(instruction.ends_message, 1);
    EXPECT_EQ(piece.input_block, instruction.source == wire::kInput ? peer : 3);
    EXPECT_EQ(piece.output_block, instruction.target == wire::kOutput ? peer : 3);
    if (instruction.source == wire::kInput) destinations.insert(peer);
    if (instruction.target == wire::kOutput) sources.insert(peer);
  }
  EXPECT_EQ(program.instructions.size(), 9);
  EXPECT_EQ(destinations.size(), 5);
  EXPECT_EQ(sources.size(), 5);
}

TEST(Builtin, RefusesBadRequestsByName) {
  const auto refusal = [](const char* algorithm, Collective collective, const Placement& placement,
                          const std::vector<std::uint32_t>& shares = {}) {
    return error_of([&] { make_builtin(algorithm, collective, placement, shares); });
  };
  using enum Collective;
  EXPECT_EQ(refusal("Halving-Doubling", all_reduce, packed(2, 1)), "");
  EXPECT_EQ(refusal("ring", gather, packed(2, 1)), "gather has no built-in algorithm \"ring\"; it has direct");
  EXPECT_THAT(refusal("direct", barrier, packed(2, 1)), HasSubstr("no schedules for \"barrier\""));
  EXPECT_THAT(algorithms_for(send), ::testing::IsEmpty());
  EXPECT_THAT(refusal("ring", all_reduce, {}), HasSubstr("1 to 16384 ranks"));
  EXPECT_THAT(refusal("ring", all_reduce, packed(2, 1, 17)), HasSubstr("1 to 16 rails"));
  EXPECT_THAT(refusal("ring", all_reduce, {{0, 2, 1}}), HasSubstr("in order of their first rank"));
  EXPECT_THAT(refusal("ring", all_reduce, packed(2, 1), {1, 2}), HasSubstr("only the direct all_reduce"));
  EXPECT_THAT(refusal("direct", all_reduce, packed(2, 1), {1}), HasSubstr("1 owner shares for 2 ranks"));
  EXPECT_THAT(refusal("direct", all_reduce, packed(2, 1), {0, 0}), HasSubstr("every owner share is 0"));
}

}  // namespace
}  // namespace shunt::schedule
