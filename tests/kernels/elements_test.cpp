// Pins the scalar reference to the published formats, since every other test of arithmetic trusts it.
#include "support/elements.hpp"

#include <gtest/gtest.h>

#include <random>

#include "support/seed.hpp"

namespace shunt::testing {
namespace {

struct Pair {
  DataType type;
  Bits bits;
  double value;
};

TEST(Elements, KnownValuesConvertBothWays) {
  for (const auto& [type, bits, value] : std::initializer_list<Pair>{
           {DataType::int8, 0x80, -128},
           {DataType::uint8, 0xFF, 255},
           {DataType::int32, 0xFFFFFFFE, -2},
           {DataType::float16, 0x3C00, 1},
           {DataType::float16, 0x7BFF, 65504},
           {DataType::float16, 0x0001, 0x1p-24},
           {DataType::float16, 0xFC00, -HUGE_VAL},
           {DataType::bfloat16, 0xC049, -3.140625},
           {DataType::bfloat16, 0x0001, 0x1p-133},
           {DataType::float8_e4m3, 0x38, 1},
           {DataType::float8_e4m3, 0x78, 256},
           {DataType::float8_e4m3, 0x7E, 448},
           {DataType::float8_e4m3, 0x81, -0x1p-9},
           {DataType::float8_e5m2, 0x3C, 1},
           {DataType::float8_e5m2, 0x7B, 57344},
           {DataType::float8_e5m2, 0x01, 0x1p-16},
       }) {
    EXPECT_EQ(decode(type, bits), value) << name_of(type);
    EXPECT_EQ(encode(type, value), bits) << name_of(type);
  }
}

TEST(Elements, TiesGoToEvenAndEightBitFloatsSaturate) {
  for (const auto& [type, bits, value] : std::initializer_list<Pair>{
           {DataType::float16, 0x6800, 2049},
           {DataType::float16, 0x6802, 2051},
           {DataType::float16, 0x7BFF, 65519},
           {DataType::float16, 0x7C00, 65520},
           {DataType::float16, 0x8000, -0x1p-25},
           {DataType::bfloat16, 0x4380, 257},
           {DataType::bfloat16, 0x4382, 259},
           {DataType::float8_e4m3, 0x7E, 1000},
           {DataType::float8_e4m3, 0x7F, std::nan("")},
           {DataType::float8_e5m2, 0xFB, -HUGE_VAL},
       }) {
    EXPECT_EQ(encode(type, value), bits) << name_of(type) << " " << value;
  }
}

TEST(Elements, FloatAndDoubleAgreeWithTheCompiler) {
  std::mt19937_64 random(test_seed());
  for (int trial = 0; trial < 100'000; ++trial) {
    const Bits bits = random();
    const auto wide = std::bit_cast<double>(bits);
    const auto narrow = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    if (std::isnan(wide) || std::isnan(narrow)) continue;
    ASSERT_EQ(decode(DataType::float64, bits), wide);
    ASSERT_EQ(encode(DataType::float64, wide), bits);
    ASSERT_EQ(decode(DataType::float32, wrap(DataType::float32, bits)), narrow);
    ASSERT_EQ(encode(DataType::float32, narrow / 3.0), std::bit_cast<std::uint32_t>(narrow / 3.0F));
  }
}

}  // namespace
}  // namespace shunt::testing
