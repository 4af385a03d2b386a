#include "schedule/format.hpp"

#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "document/file.hpp"
#include "helpers.hpp"
#include "schedule/limits.hpp"
#include "schedule/schedule.pb.h"

namespace shunt::schedule {
namespace {

using namespace std::string_literals;

const std::string kPair = R"({"name": "pair", "collective": "all_reduce", "ranks": 2,
"vts": [{"flows": [{"transfers": [
{"step": 0, "from": 0, "to": 1, "reduce": true},
{"step": 1, "from": 1, "to": 0}]}]}]})";

Model sample(const std::string& name) { return read_file(SAMPLES_FOLDER "/" + name); }

std::string replaced(std::string text, const std::string& old_text, const std::string& new_text) {
  for (std::size_t at = text.find(old_text); at != std::string::npos; at = text.find(old_text, at + new_text.size())) {
    text.replace(at, old_text.size(), new_text);
  }
  return text;
}

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (std::size_t count = 0; count < times; ++count) all += text;
  return all;
}

std::string utf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    for (const int shift : {0, 8}) bytes += static_cast<char>(unit >> (big_endian ? 8 - shift : shift));
  }
  return bytes;
}

std::string unreadable(const std::string& bytes) {
  return error_of([&] { decode(bytes, "file"); });
}

TEST(Format, OpensBothFormsOfVersionOne) {
  const Model model = sample("version1.json");
  EXPECT_TRUE(sample("version1.pb") == model);
  EXPECT_EQ(Verified::make(model)->hash(), 0x4d0b02803299eba4U);
  EXPECT_THAT(lane_shares(model), ::testing::ElementsAre(2, 2, 1));
  EXPECT_TRUE((model.vts[1].flows[0].transfers[1] == Transfer{1, 2, 0, true, 1}));
}

TEST(Format, RoundTripsEveryBuiltin) {
  for (const Builtin& builtin : all_builtins()) {
    Model model = builtin.make(dealt(7, 3, 2));
    model.name = "\"Träff\" \\ 環";
    EXPECT_TRUE(decode(to_binary(model), "binary") == model) << builtin;
    EXPECT_TRUE(decode(to_json(model), "json") == model) << builtin;
  }
}

TEST(Format, IsProtobufsJsonForm) {
  const Model model = sample("version1.json");
  proto::Schedule message;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(to_json(model), &message).ok());
  EXPECT_EQ(message.SerializeAsString(), to_binary(model));
  std::string json;
  ASSERT_TRUE(google::protobuf::util::MessageToJsonString(message, &json).ok());
  EXPECT_TRUE(decode(json, "json") == model);
}

TEST(Format, ReadsJsonAsPeopleSaveIt) {
  const Model expected = decode(kPair, "plain");
  const std::u16string wide(kPair.begin(), kPair.end());
  const std::vector<std::string> variants{
      "\xef\xbb\xbf" + kPair,
      utf16(u"\ufeff" + wide, false),
      utf16(u"\ufeff" + wide, true),
      utf16(wide, false),
      "\r\n" + replaced(kPair, "\n", "\r\n") + "\r\n",
      "// A note\n" + replaced(kPair, "\n", " /* and\nmore */ "),
      replaced(kPair, "]", ",]"),
      replaced(replaced(kPair, "all_reduce", "AllReduce"), "\"from\"", "\"FROM\""),
      replaced(replaced(kPair, "true", "True"), ": 2", ": \"2\""),
      replaced(replaced(kPair, "\"to\": 1", "\"to\": 1.0"), "pair", "p\\u0061ir"),
      replaced(kPair, "\"step\"", R"("note": {"a": [1, "]\"", null]}, "rail": null, "step")"),
  };
  for (const std::string& variant : variants) EXPECT_TRUE(decode(variant, "variant") == expected) << variant;
}

TEST(Format, KeepsCharactersBeyondSixteenBits) {
  EXPECT_EQ(decode(replaced(kPair, "pair", "\\ud83d\\ude80"), "escaped").name, "\U0001f680");
  EXPECT_EQ(decode(utf16(u"{\"collective\": \"reduce\", \"name\": \"\U0001f680\"}", true), "wide").name, "\U0001f680");
}

TEST(Format, RefusesBadJsonWithFileLineAndCause) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {" \n", "file: it is empty"},
      {"<algo name=\"ring\">", "file: line 1: it is not well-formed XML"},
      {"[1]", "file: line 1: expected an object in { } at: [1]"},
      {kPair + "\n}", "file: line 5: expected the end of the text"},
      {kPair.substr(0, kPair.size() - 2), "file: line 4: expected ',' or ']', but the text ends"},
      {replaced(kPair, "true},", "true}"), "file: line 4: expected ',' or ']'"},
      {replaced(kPair, "\"to\": 1", "\"to\": -1"), "file: line 3: \"to\" must be a whole number from 0 to 4294967295"},
      {replaced(kPair, "\"to\": 0", "\"to\": 4294967296"), "line 4: \"to\" must be a whole number"},
      {replaced(kPair, "\"to\": 0", "\"to\": 0.5"), "not \"0.5\""},
      {replaced(kPair, "\"to\": 0", "\"to\": NaN"), "not \"NaN\""},
      {replaced(kPair, "\"to\": 0", R"("to": 0, "To": 1)"), "line 4: \"to\" is given twice"},
      {replaced(replaced(kPair, "true", "2"), "\n", "\r"), "line 3: \"reduce\" must be true or false"},
      {replaced(kPair, "all_reduce", "barrier"), "line 1: there are no schedules for \"barrier\""},
      {replaced(kPair, "\"collective\"", "\"kind\""), "it names no \"collective\""},
      {replaced(kPair, "pair", "a\\nb"), "line 1: the schedule's name is not printable"},
      {replaced(kPair, "pair", "C:\\users"), "line 1: \\u needs four hexadecimal digits"},
      {replaced(kPair, "\"ranks\"", "'ranks'"), "line 1: expected text in double quotes at: 'ranks'"},
      {replaced(replaced(kPair, "\"flows\"", R"("rails": [0], "flows")"), "\"step\": 1", "\"rail\": 1"),
       "lists \"rails\""},
      {utf16(u"\ufeff{}", false) + "x", "damaged or cut short"},
  };
  for (const auto& [bytes, cause] : cases) EXPECT_THAT(unreadable(bytes), HasSubstr(cause));
}

TEST(Format, RefusesANewerVersionWhateverElseChanged) {
  const char* cause = "format version 2, but this Shunt reads only up to version 1";
  EXPECT_THAT(unreadable(R"({"vts": "moved", "version": 2})"), HasSubstr(cause));
  EXPECT_THAT(unreadable("\x08\x02\x10\x07"), HasSubstr(cause));
}

TEST(Format, SkipsUnknownBinaryFields) {
  const Model model = sample("version1.pb");
  EXPECT_TRUE(decode("\x78\x01"s + to_binary(model) + "\x72\x02hi\x6d....", "binary") == model);
}

TEST(Format, RefusesWhatPassesALimitBeforeBuildingIt) {
  EXPECT_THAT(unreadable(std::string(document::kMaxFileBytes + 1, ' ')), HasSubstr("limit of 67108864 bytes"));
  EXPECT_THAT(unreadable("{\"x\": " + std::string(100'000, '[')), HasSubstr("limit of 32 levels"));
  EXPECT_THAT(unreadable("{\"vts\": [" + repeated("{},", kMaxVts + 1) + "]}"), HasSubstr("line 1: it has more than"));
  EXPECT_THAT(unreadable("\x08\x01" + repeated("\x3a\x00"s, kMaxVts + 1)), HasSubstr("limit of 4096 VTs"));
  const std::string many_rails = "\"rails\": [" + repeated("0,", kMaxVts + 1) + "], \"flows\"";
  EXPECT_THAT(unreadable(replaced(kPair, "\"flows\"", many_rails)), HasSubstr("limit of 4096 VTs"));
}

TEST(Format, DamagedBytesGiveAnErrorOrAScheduleAndPrintNothing) {
  Random random;
  const Model model = sample("version1.json");
  ::testing::internal::CaptureStderr();
  EXPECT_THAT(unreadable(to_binary(model).substr(0, 60)), HasSubstr("damaged or cut short at byte"));
  for (const std::string& original : {to_binary(model), to_json(model)}) {
    for (int trial = 0; trial < 2000; ++trial) {
      std::string bytes = original;
      random.pick(bytes) = random.one_in(2) ? random.pick(original) : static_cast<char>(random.below(256));
      if (random.one_in(4)) bytes.erase(random.below(bytes.size()), random.below(20));
      error_of([&] { Verified::make(decode(bytes, "file")); });
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(Format, NamesANamelessScheduleAfterItsFileOrItsHash) {
  const std::string nameless = replaced(kPair, R"("name": "pair", )", "");
  EXPECT_THAT(decode(nameless, "bytes").name, ::testing::MatchesRegex("schedule-[0-9a-f]{16}"));

  const std::string stem = "my ring " + std::to_string(getpid());
  const std::filesystem::path path = std::filesystem::temp_directory_path() / (stem + ".json");
  std::ofstream(path) << nameless;
  EXPECT_EQ(read_file(path).name, stem);
  std::filesystem::remove(path);
}

TEST(Format, SaysWhyAFileCannotBeRead) {
  EXPECT_THAT(error_of([] { sample("missing"); }), HasSubstr("samples/missing: No such file or directory"));
  EXPECT_THAT(error_of([] { sample(""); }), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace shunt::schedule
