#include "schedule/msccl/msccl.hpp"

#include <cstdlib>
#include <filesystem>

#include "document/file.hpp"
#include "msccl_runtime.hpp"
#include "random_flow.hpp"
#include "schedule/format.hpp"

namespace shunt::schedule::msccl {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::Pair;

std::string sample() { return document::read_file(SAMPLES_FOLDER "/msccl.xml"); }

/// Replaces the first `from` at or after the start of a line. An empty `from` stands for the whole line.
std::string edited(std::string text, int line, std::string_view from, std::string_view to) {
  std::size_t start = 0;
  while (--line > 0) start = text.find('\n', start) + 1;
  return text.replace(text.find(from, start), from.empty() ? text.find('\n', start) - start : from.size(), to);
}

std::string without_record(std::string text) {
  const std::size_t start = text.find("  <shunt ");
  return start == std::string::npos ? text : text.erase(start, text.rfind("</algo>") - start);
}

std::string refusal(const std::string& text) {
  return error_of([&] { decode(text, "file"); });
}

/// Checks all that holds for any export, and returns what an import makes of it.
Model round_trip(const Model& model, Random& random) {
  const std::string text = to_xml(model).text;
  expect_runs(text, random);
  const Model steps_alone = from_xml(without_record(text));
  EXPECT_EQ(refusal_of(steps_alone), "");
  Model back = from_xml(text);
  std::erase_if(back.notes, [&](const auto& note) { return !model.notes.contains(note.first); });
  return back;
}

TEST(MscclImport, MakesAFlowOfEachChunkWithTheEarliestSteps) {
  const Model model = load(SAMPLES_FOLDER "/msccl.xml")->model();
  EXPECT_EQ(model.name, "ring_and_star");
  EXPECT_EQ(std::pair(model.min_bytes, model.max_bytes), (std::pair<std::uint64_t, std::uint64_t>(64, 1 << 20)));
  EXPECT_THAT(model.notes, ElementsAre(Pair("msccl.inplace", "1"), Pair("msccl.nchannels", "2"),
                                       Pair("msccl.outofplace", "0"), Pair("msccl.proto", "LL")));
  const Flow ring{.transfers = {{0, 0, 1, true}, {1, 1, 2, true}, {2, 2, 0}, {3, 0, 1}}};
  const Flow star{.transfers = {{0, 1, 0, false, 0, 0, 1},
                                {0, 2, 0, false, 0, 0, 2},
                                {1, 0, 0, true, 0, 2, 0},
                                {2, 0, 0, true, 0, 1, 0},
                                {3, 0, 1},
                                {3, 0, 2}}};
  EXPECT_THAT(model.vts, ElementsAre(VirtualTopology{1, {ring, star}}));
}

TEST(MscclImport, RefusesAWrongFileWithTheLineAndTheCause) {
  struct Case {
    int line;
    std::string from, to, cause;
  };
  for (const Case& entry : std::vector<Case>{
           {2, "allreduce", "alltoallv", "line 2: there are no schedules for \"alltoallv\""},
           {2, "allreduce", "broadcast", "it reduces, which broadcast never does"},
           {2, "allreduce", "allgather", "line 2: 2 chunks do not divide among 3 GPUs"},
           {2, "ngpus=\"3", "ngpus=\"4", "line 2: ngpus is 4, but there are 3 <gpu>"},
           {2, "ngpus=\"3", "ngpus=\"99999", "line 2: it has more than the limit of 1024 GPUs"},
           {2, "loop=\"2", "loop=\"4000000000", "line 2: nchunksperloop=\"4000000000\" must be"},
           {2, "loop=\"2", "loop=\"4", "line 3: i_chunks is 2, but nchunksperloop makes it 4"},
           {2, "minBytes=\"64", "minBytes=\"9999999", "line 2: minBytes is above maxBytes"},
           {2, "inplace=\"1", "inplace=\"0", "line 3: output chunk 0 of GPU 0 is never written"},
           {4, "send=\"1", "send=\"0", "line 4: GPU 0 names itself"},
           {4, "send=\"1", "send=\"-1", "line 5: it sends, but its <tb> has no send peer"},
           {4, "chan=\"0", "chan=\"2", "line 4: chan=\"2\" must be a whole number from 0 to 1"},
           {5, "", "", "line 6: step 1 stands where step 0 should"},
           {5, "\"s\"", "\"ra\"", "line 5: type=\"ra\" is none of"},
           {5, "cnt=\"1\"", "cnt=\"2\"", "line 24: it receives with cnt 1, but line 5 sends with cnt 2"},
           {5, "cnt=\"1\"", "cnt=\"1\" cnt=\"2\"", "line 5: \"cnt\" is given twice"},
           {5, "srcoff=\"0", "srcoff=\"2", "line 5: srcoff 2 with cnt 1 lies outside the 2 chunks of buffer i"},
           {5, "srcoff=\"0", "srcoff=\"1", "line 24: it mixes chunks: it adds input chunk 1 to input chunk 0"},
           {5, "depid=\"-1\" deps=\"-1", "depid=\"9\" deps=\"0",
            "line 5: it waits for step 0 of thread block 9, which"},
           {8, "chan=\"1", "chan=\"0", "line 10: race: line 6, in another thread block, uses the same peer"},
           {9, "hasdep=\"1", "hasdep=\"0", "line 17: it waits for step 0 of thread block 1, which never signals"},
           {9, "depid=\"-1\" deps=\"-1", "depid=\"3\" deps=\"2", "deadlock: it waits for line"},
           {10, "", "", "line 29: unmatched receive: on channel 1, GPU 0 sends to GPU 1 in 0 steps"},
           {10, "depid=\"3", "depid=\"-1", "race: it"},
           {17, "depid=\"1", "depid=\"-1", "line 19: race: it reads s[0], which line 9 writes"},
           {19, "srcoff=\"0", "srcoff=\"1", "line 19: it adds input chunk 1 of GPU 2 twice"},
           {19, "\"re\"", "\"cpy\"", "line 19: output chunk 1 of GPU 0 ends without the contribution of GPU 0"},
           {22, "id=\"1", "id=\"0", "line 22: there is a second <gpu> with id 0"},
           {25, "", "", "line 6: unmatched send"},
           {28, "srcbuf=\"i", "srcbuf=\"s", "line 28: srcoff 1 with cnt 1 lies outside the 0 chunks of buffer s"},
           {43, "", "", "cut short"},
       }) {
    EXPECT_THAT(refusal(edited(sample(), entry.line, entry.from, entry.to)), HasSubstr(entry.cause)) << entry.to;
  }
  EXPECT_THAT(refusal("<system/>"), HasSubstr("starts with <system>"));
  EXPECT_THAT(refusal("<algo coll='allgather' ngpus='1024' nchunksperloop='32768'/>"), HasSubstr("in all outputs"));
}

/// GPU 1 sends its input chunk `from`, which GPU 0 takes with `receive`.
std::string two_gpus(std::string_view header, std::string_view receive, int from, std::string_view more = "") {
  return fmt::format(
      "<algo name='two' {}>\n<gpu><tb recv='1'>\n<step {}/></tb></gpu>\n"
      "<gpu><tb send='0'><step type='s' srcbuf='i' srcoff='{}'/>{}</tb></gpu></algo>",
      header, receive, from, more);
}

TEST(MscclImport, FindsTheRootAndNeedsFewAttributes) {
  const std::string receive = "type='r' dstbuf='o' dstoff='0'";
  const std::string keep = "<step type='cpy' srcbuf='i' srcoff='0' dstbuf='o' dstoff='0'/>";
  for (const auto& [text, root] : std::vector<std::pair<std::string, std::uint32_t>>{
           {two_gpus("coll='broadcast' nchunksperloop='1' inplace='1'", receive, 0), 1},
           {two_gpus("coll='broadcast' nchunksperloop='1'", receive, 0, keep), 1},
           {two_gpus("coll='scatter' nchunksperloop='2' inplace='1'", receive, 0), 1},
           {two_gpus("coll='gather' nchunksperloop='2' inplace='1'", "type='r' dstbuf='o' dstoff='1'", 0), 0},
           {two_gpus("coll='reduce' nchunksperloop='1'", "type='rrc' srcbuf='i' srcoff='0' dstbuf='o' dstoff='0'", 0),
            0},
       }) {
    const Model model = decode(text, "file");
    EXPECT_EQ(refusal_of(model), "") << text;
    EXPECT_EQ(model.rank_order.empty() ? 0 : model.rank_order[0], root) << text;
    EXPECT_EQ(from_xml(to_xml(model).text), model) << text;
  }
  EXPECT_THAT(refusal(two_gpus("coll='scatter' nchunksperloop='2' inplace='1'", receive, 1)),
              HasSubstr("line 3: output chunk 0 of GPU 0 ends with input chunk 1 of GPU 1, but should hold"));
  EXPECT_THAT(refusal(two_gpus("coll='broadcast' nchunksperloop='1' inplace='1' root='0'", receive, 0)),
              HasSubstr("should hold input chunk 0 of GPU 0"));
  EXPECT_THAT(refusal(two_gpus("coll='broadcast' nchunksperloop='1' inplace='1' outofplace='1'", receive, 0)),
              HasSubstr("output chunk 0 of GPU 1 is never written"));
}

TEST(MscclImport, AFileThatClaimsBothKindsOfCallMustBeRightInPlaceToo) {
  const Model model = make_builtin("direct", Collective::all_to_all, packed(3, 3));
  EXPECT_THAT(refusal(edited(to_xml(model).text, 1, "inplace=\"0", "inplace=\"1")), HasSubstr("in place: line"));
}

TEST(MscclImport, WhateverAMutationLeavesAcceptableIsRight) {
  Random random;
  const std::string original = sample();
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string text = original;
    text[text.find_first_of("0123", random.below(text.rfind('0')))] = static_cast<char>('0' + random.below(4));
    const std::string error = refusal(text);
    refused += error.empty() ? 0 : 1;
    if (error.empty()) {
      ASSERT_EQ(refusal_of(from_xml(text)), "") << text;
    } else {
      ASSERT_THAT(error, HasSubstr("line ")) << text;
    }
  }
  EXPECT_GT(refused, 300);
}

TEST(MscclExport, BuiltinsComeBackWhole) {
  Random random;
  for (const Builtin& builtin : all_builtins()) {
    for (const Placement& placement : {packed(1, 1), packed(2, 2), dealt(5, 2, 3), packed(8, 4, 2)}) {
      SCOPED_TRACE(::testing::Message() << builtin << " on " << placement.host_of.size());
      const Model model = builtin.make(placement);
      EXPECT_EQ(round_trip(model, random), model);
    }
  }
  const Model owners = make_builtin("direct", Collective::all_reduce, dealt(4, 2, 2), {100, 3, 0, 2});
  EXPECT_EQ(round_trip(owners, random), owners);
}

TEST(MscclExport, RandomFlowsComeBackWhole) {
  Random random;
  for (int round = 0; round < 200; ++round) {
    const Collective collective = random.pick(kScheduledCollectives);
    const std::uint32_t ranks = 2 + random.below(3);
    Model model{"random", collective, ranks, {}, random.permutation(ranks), {{}}};
    for (std::uint32_t source = 0; source < (keyed_by_source(collective) ? ranks : 1); ++source) {
      for (std::uint32_t target = 0; target < (keyed_by_destination(collective) ? ranks : 1); ++target) {
        const std::uint32_t share = 1 + random.below(3);
        for (const std::uint32_t part : {share, 4 - share}) {
          model.vts[0].flows.push_back(RandomFlow(random, collective, ranks, {part, source, target}).make());
        }
      }
    }
    const std::uint32_t calls = 1 + random.below(3);
    model.notes = {{"msccl.inplace", std::to_string(calls % 2)}, {"msccl.outofplace", std::to_string(calls / 2)}};
    ASSERT_EQ(round_trip(model, random), model) << to_json(model);
  }
}

/// Three chains through a switch, as synthesis gives them.
Model chains(const std::array<std::uint32_t, 3>& shares) {
  Model model{"chains", Collective::broadcast, 3};
  model.vts = {{1,
                {{.share = shares[0], .transfers = {{0, 0, 1}, {1, 1, 2, false, 1}}},
                 {.share = shares[1], .transfers = {{0, 0, 2}, {1, 2, 1, false, 0, 0, 0, 1}}},
                 {.share = shares[2], .transfers = {{0, 0, 1}, {0, 0, 2}}}}}};
  model.notes["made by"] = "a \"test\" <&>";
  Certificate certificate{fabric::Fabric("star"), {{Collective::broadcast, 1, {0, 1, 2}}}};
  const std::uint32_t hub = certificate.fabric.add_switch("hub");
  for (const char* name : {"a", "b", "c"}) certificate.fabric.add_cable({certificate.fabric.add_gpu(name), hub, 10});
  certificate.routes = {{}, {hub}};
  certificate.prices.assign(6, 0.25);
  model.certificate = std::move(certificate);
  return model;
}

TEST(MscclExport, SharesAreExactWhereFewChunksAllowAndOtherwiseRounded) {
  Random random;
  const Model exact = chains({1 << 19, 3 << 17, 1 << 17});
  EXPECT_EQ(round_trip(exact, random), exact);
  EXPECT_THAT(to_xml(exact).text, HasSubstr("nchunksperloop=\"8\""));
  EXPECT_THAT(to_xml(exact).remarks, Not(Contains(HasSubstr("rounded"))));

  const Model uneven = chains({699051, 349522, 3});
  Model rounded = chains({171, 85, 0});
  rounded.vts[0].share = 256;
  rounded.vts[0].flows.pop_back();
  EXPECT_EQ(round_trip(uneven, random), rounded);
  EXPECT_EQ(refusal_of(rounded), "");
  EXPECT_THAT(to_xml(uneven).remarks, Contains(HasSubstr("256 chunks a block, which moves up to 0.13% of a block and "
                                                         "drops 1 of the flows")));
}

TEST(MscclExport, RoundingKeepsTheSymmetry) {
  Random random;
  Model model = make_builtin("ring", Collective::all_reduce, packed(3, 1, 2));
  model.vts[0].share = 1000;
  model.vts[1].share = 3001;
  const Model back = round_trip(model, random);
  EXPECT_EQ(back.symmetry, model.symmetry);
  EXPECT_EQ(std::pair(back.vts[0].share, back.vts[1].share), std::pair(21U, 65U));
}

TEST(MscclExport, TheStepsAndTheHeaderOutrankTheRecord) {
  const std::string ring = to_xml(make_builtin("ring", Collective::all_gather, packed(4, 4))).text;
  const std::string direct = to_xml(make_builtin("direct", Collective::all_gather, packed(4, 4))).text;
  const std::string mixed = direct.substr(0, direct.find("  <shunt ")) + ring.substr(ring.find("  <shunt "));
  EXPECT_THAT(refusal(mixed), HasSubstr("in another way; delete them to import the steps alone"));
  EXPECT_THAT(refusal(edited(ring, 1, "data=\"08", "data=\"x8")), HasSubstr("hex digits"));
  const Model renamed = from_xml(edited(edited(ring, 1, "ring", "mine"), 1, "maxBytes=\"1", "maxBytes=\"2"));
  EXPECT_EQ(renamed.name, "mine");
  EXPECT_EQ(renamed.max_bytes, 2073741824U);
}

TEST(MscclExport, SpreadsOverChannelsToFitOrSaysWhyItCannot) {
  Random random;
  expect_runs(to_xml(make_builtin("direct", Collective::gather, packed(100, 100))).text, random);
  expect_runs(to_xml(make_builtin("ring", Collective::all_reduce, packed(40, 40))).text, random);
  EXPECT_THAT(error_of([] { to_xml(make_builtin("direct", Collective::gather, packed(200, 200))); }),
              HasSubstr("does not fit MSCCL: on any number of channels, it has more than the limit of 128 thread"));
  EXPECT_THAT(error_of([] { to_xml(make_builtin("ring", Collective::all_reduce, packed(1024, 8))); }),
              HasSubstr("transfers once its symmetry is expanded"));
}

TEST(MscclOutside, PublishedAlgorithmsVerifyAndSurviveTheRoundTripWithoutARecord) {
  const char* setting = std::getenv("OUTSIDE_DATA");
  const std::filesystem::path folder = std::filesystem::path(setting != nullptr ? setting : OUTSIDE_FOLDER) / "msccl";
  if (!std::filesystem::is_directory(folder)) GTEST_SKIP() << "there is no " << folder;
  Random random;
  int files = 0;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    SCOPED_TRACE(entry.path());
    const Model model = load(entry.path())->model();
    const Export exported = to_xml(model);
    expect_runs(exported.text, random);
    EXPECT_EQ(from_xml(without_record(exported.text)), model);
    EXPECT_THAT(exported.remarks, ElementsAre());
    ++files;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace shunt::schedule::msccl
