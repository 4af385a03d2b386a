#include "helpers.hpp"
#include "plain_interpreter.hpp"
#include "schedule/format.hpp"

namespace shunt::schedule {
namespace {

class Mutations : public ::testing::TestWithParam<Builtin> {
 protected:
  Model random_original() {
    const std::uint32_t ranks = 2 + random_.below(9);
    return GetParam().make(random_.one_in(2) ? packed(ranks, 1 + random_.below(4), 2) : dealt(ranks, 2));
  }

  Flow& busy_flow(Model& model) {
    while (true) {
      Flow& flow = random_.pick(random_.pick(model.vts).flows);
      if (!flow.transfers.empty()) return flow;
    }
  }

  /// A built-in has no spare transfer, so each of these loses a contribution, repeats one or makes a race.
  void break_a_transfer(Model& model) {
    std::vector<Transfer>& transfers = busy_flow(model).transfers;
    const auto chosen = transfers.begin() + random_.below(transfers.size());
    switch (random_.below(3)) {
      case 0:
        transfers.erase(chosen);
        break;
      case 1:
        transfers.push_back(*chosen);
        break;
      default:
        chosen->reduce = !chosen->reduce;
    }
  }

  /// Some of these leave the schedule right.
  void change_anything(Model& model) {
    Flow& flow = busy_flow(model);
    Transfer& transfer = random_.pick(flow.transfers);
    const std::vector<std::pair<std::uint32_t*, std::uint32_t>> fields{{&transfer.from, model.ranks},
                                                                       {&transfer.to, model.ranks},
                                                                       {&transfer.step, transfer.step + 3},
                                                                       {&transfer.step, 2 * model.ranks},
                                                                       {&transfer.from_value, 2},
                                                                       {&transfer.to_value, 2},
                                                                       {&transfer.rail, 3},
                                                                       {&flow.share, 3},
                                                                       {&flow.source, model.ranks},
                                                                       {&flow.destination, model.ranks}};
    const auto [field, limit] = random_.pick(fields);
    *field = random_.below(limit);
    if (random_.one_in(10) && !model.symmetry.empty()) model.symmetry.pop_back();
    if (random_.one_in(10))
      flow.transfers.push_back({random_.below(4), random_.below(model.ranks), random_.below(model.ranks)});
  }

  Random random_;
};
INSTANTIATE_TEST_SUITE_P(, Mutations, ::testing::ValuesIn(all_builtins()), ::testing::PrintToStringParamName());

TEST_P(Mutations, ThatBreakATransferAreRefused) {
  for (int trial = 0; trial < 100; ++trial) {
    Model model = random_original();
    ASSERT_TRUE(PlainInterpreter(model).accepts()) << to_json(model);
    break_a_transfer(model);
    ASSERT_THAT(refusal_of(model, Verified::Depth::flows), HasSubstr(", flow ")) << to_json(model);
  }
}

TEST_P(Mutations, GetTheVerdictOfAPlainInterpreter) {
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    Model model = random_original();
    for (std::uint32_t changes = 1 + random_.below(2); changes > 0; --changes) change_anything(model);
    const std::string refusal = refusal_of(model);
    ASSERT_EQ(refusal.empty(), PlainInterpreter(model).accepts()) << refusal << '\n' << to_json(model);
    if (!refusal.empty()) ++refused;
  }
  EXPECT_GT(refused, 50);
  EXPECT_LT(refused, 195);
}

}  // namespace
}  // namespace shunt::schedule
