#include "terminal/json.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace shunt::cli {
namespace {

TEST(Json, NestsValues) {
  const Json json = Json::object({{"list", std::vector{1, 2}},
                                  {"none", std::optional<int>()},
                                  {"empty", std::vector<double>()},
                                  {"inner", Json::object({{"flag", true}, {"ratio", 0.5}})}});
  EXPECT_EQ(json.text(), R"({"list": [1, 2], "none": null, "empty": [], "inner": {"flag": true, "ratio": 0.5}})");
}

TEST(Json, StaysValidWhateverItIsGiven) {
  EXPECT_EQ(Json("a\"b\\c\n").text(), R"("a\"b\\c\u000a")");
  EXPECT_EQ(Json("\xc3\xa9 \xff \xc3").text(), "\"\xc3\xa9 \\ufffd \\ufffd\"");
  EXPECT_EQ(Json(INFINITY).text(), "null");
}

}  // namespace
}  // namespace shunt::cli
