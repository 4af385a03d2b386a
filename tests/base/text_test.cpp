#include "base/text.hpp"

#include <gmock/gmock.h>

namespace shunt {
namespace {

using ::testing::ElementsAre;

TEST(Text, TrimsAndLowers) {
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
  EXPECT_EQ(to_lower("Ring_2D"), "ring_2d");
}

TEST(Text, SplitDropsEmptyPartsAndJoinKeepsThem) {
  EXPECT_THAT(split(",a, b c::d,", ",:"), ElementsAre("a", "b c", "d"));
  EXPECT_THAT(split("", ","), ElementsAre());
  EXPECT_EQ(join({"", "a", "b"}, "/"), "/a/b");
  EXPECT_EQ(join({}), "");
}

TEST(Text, ANumberMustFillTheText) {
  EXPECT_EQ(parse_integer(" -42 "), -42);
  EXPECT_EQ(parse_integer("010"), 10);
  for (const char* text : {"", "4M", "0x10", "1.5", "true", "9223372036854775808"}) {
    EXPECT_EQ(parse_integer(text), std::nullopt) << text;
  }
  EXPECT_EQ(parse_number("2.5e-1"), 0.25);
  EXPECT_EQ(parse_number("1,5"), std::nullopt);
}

TEST(Text, DescribesRanksAsRuns) {
  EXPECT_EQ(describe_ranks({3}), "rank 3");
  EXPECT_EQ(describe_ranks({0, 1, 2, 5, 7, 8}), "ranks 0-2, 5, 7-8");
}

}  // namespace
}  // namespace shunt
