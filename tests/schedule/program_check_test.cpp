#include "helpers.hpp"
#include "schedule/check_programs.hpp"

namespace shunt::schedule {
namespace {

using enum Collective;

/// Right programs, for a test to break.
struct Programs {
  explicit Programs(const Model& model) : collective(model.collective), ranks(lower_all(model)) {}
  Programs(const char* algorithm, Collective kind, std::uint32_t size)
      : Programs(make_builtin(algorithm, kind, packed(size, 1))) {}

  wire::Lane& lane(std::uint32_t rank) { return ranks[rank].lanes[0]; }
  wire::Instruction& send(std::uint32_t rank, std::uint32_t index) {
    return ranks[rank].instructions[lane(rank).sends.begin + index];
  }
  wire::Instruction& receive(std::uint32_t rank, std::uint32_t index) {
    return ranks[rank].instructions[lane(rank).receives.begin + index];
  }
  [[nodiscard]] std::string refusal() const {
    return error_of([this] { check_programs(collective, 0, ranks); });
  }

  Collective collective;
  std::vector<Program> ranks;
};

TEST(ProgramCheck, RefusesASendThatDoesNotWaitForItsData) {
  Programs programs("ring", all_reduce, 3);
  EXPECT_EQ(programs.refusal(), "");
  programs.send(1, 1).after = wire::kNone;
  EXPECT_EQ(programs.refusal(), "the program of rank 1: lane 0: send 1, step 1: race: it reads what receive 0 writes");
}

TEST(ProgramCheck, RefusesAWriteThatInPlaceOvertakesASend) {
  Programs programs("recursive_doubling", all_reduce, 2);
  programs.receive(0, 0).after = wire::kNone;
  EXPECT_THAT(programs.refusal(), HasSubstr("race"));
}

TEST(ProgramCheck, RefusesScratchThatALaterRoundOverwrites) {
  Programs unguarded("ring", reduce, 3);
  unguarded.ranks[2].scratch.at(0).last_send = wire::kNone;
  EXPECT_THAT(unguarded.refusal(), HasSubstr("a later round may overwrite scratch 0"));

  Programs too_few_copies("ring", reduce, 3);
  too_few_copies.ranks[2].scratch.at(0).span = 0;
  EXPECT_THAT(too_few_copies.refusal(), HasSubstr("beyond its span"));
}

TEST(ProgramCheck, RefusesAWaitForALaterStep) {
  Programs programs("ring", all_reduce, 2);
  programs.receive(0, 0).after = 1;
  EXPECT_THAT(programs.refusal(), HasSubstr("can deadlock by waiting for an instruction of step 1"));
}

TEST(ProgramCheck, RefusesAWaitForASendThatNeedsItsPeer) {
  Model model = make_builtin("recursive_doubling", all_reduce, packed(2, 2));
  model.vts[0].flows.push_back(model.vts[0].flows[0]);
  Programs programs(model);
  programs.receive(0, 0).after = 1;
  EXPECT_THAT(programs.refusal(), HasSubstr("can deadlock by waiting for an instruction of step 0"));
}

TEST(ProgramCheck, FindsTheDeadlockOfMessagesOutOfOrder) {
  // Rank 0 sends to 1 and then to 2, and rank 3 to 2 and then to 1, with messages of two pieces.
  Model model = one_flow(reduce, 4,
                         {{0, 0, 1, false, 0, 0, 1},
                          {0, 0, 2, false, 0, 0, 1},
                          {0, 3, 2, false, 0, 0, 2},
                          {0, 3, 1, false, 0, 0, 2},
                          {1, 1, 0, true},
                          {1, 2, 0, true},
                          {1, 3, 0, true}});
  model.vts[0].flows.push_back(model.vts[0].flows[0]);
  Programs programs(model);
  EXPECT_EQ(programs.refusal(), "");
  std::swap(programs.receive(1, 0), programs.receive(1, 2));
  std::swap(programs.receive(1, 1), programs.receive(1, 3));
  EXPECT_THAT(programs.refusal(), HasSubstr("deadlock: rank 0 never finishes send 1, step 0"));
}

TEST(ProgramCheck, RefusesAMessageWithOneEnd) {
  Programs unsent("ring", broadcast, 2);
  unsent.lane(0).sends.count = 0;
  EXPECT_THAT(unsent.refusal(), HasSubstr("deadlock: rank 1 never finishes receive 0"));

  Programs unreceived("ring", broadcast, 2);
  unreceived.lane(1).receives.count = 0;
  EXPECT_THAT(unreceived.refusal(), HasSubstr("never received"));
}

TEST(ProgramCheck, RefusesEndsThatDisagree) {
  Programs other_rail("ring", broadcast, 2);
  other_rail.ranks[1].routes[0].rail = 1;
  EXPECT_THAT(other_rail.refusal(), HasSubstr("receives another message than it expects"));

  Programs other_rounds("ring", all_reduce, 3);
  ++other_rounds.lane(2).largest_piece;
  EXPECT_THAT(other_rounds.refusal(), HasSubstr("other rounds"));
}

TEST(ProgramCheck, RefusesWrongResults) {
  Programs lost("ring", all_reduce, 3);
  lost.receive(1, 0).operand = wire::kNone;
  EXPECT_THAT(lost.refusal(), HasSubstr("wrong result"));

  Programs only_in_place("ring", all_reduce, 3);
  only_in_place.receive(1, 0).operand = wire::kOutput;
  EXPECT_THAT(only_in_place.refusal(), HasSubstr("reads memory that holds nothing"));

  Programs gap("ring", all_reduce, 3);
  --gap.ranks[0].pieces[0].end;
  EXPECT_THAT(gap.refusal(), HasSubstr("do not tile"));
}

TEST(ProgramCheck, RefusesAProgramThatIsRightOnlyOutOfPlace) {
  // The root parks rank 1's input in value 1, and adds its own input only at the end.
  Programs programs(one_flow(reduce, 2, {{0, 1, 0, false, 0, 0, 1}, {1, 0, 0, true, 0, 1, 0}}));
  programs.receive(0, 0).target = wire::kOutput;
  programs.receive(0, 1).source = wire::kOutput;
  EXPECT_THAT(programs.refusal(),
              HasSubstr("lane 0, in place in 3 rounds with lag 1: rank 0 ends with a wrong result"));
}

TEST(ProgramCheck, SurvivesAnyValueInAnInstruction) {
  using wire::Instruction;
  const std::vector fields{&Instruction::step,   &Instruction::piece,       &Instruction::route,
                           &Instruction::source, &Instruction::operand,     &Instruction::target,
                           &Instruction::after,  &Instruction::ends_message};
  const Programs original("halving_doubling", reduce_scatter, 5);
  Random random;
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    Programs programs = original;
    random.pick(random.pick(programs.ranks).instructions).*random.pick(fields) = random.below(12) - 4;
    if (!programs.refusal().empty()) ++refused;
  }
  EXPECT_GT(refused, 800);
}

}  // namespace
}  // namespace shunt::schedule
