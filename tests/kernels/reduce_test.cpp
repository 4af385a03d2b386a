#include "kernels/reduce.hpp"

#include <gtest/gtest.h>

#include <cfenv>
#include <map>
#include <random>
#include <string>
#include <vector>

#if defined(__x86_64__)
#include <pmmintrin.h>
#endif

#include "instruction_sets.hpp"
#include "support/elements.hpp"
#include "support/seed.hpp"

namespace shunt::testing {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::array kCombiningOps{ReduceOp::sum, ReduceOp::prod, ReduceOp::max, ReduceOp::min};

template <typename Element>
Bytes generate(DataType type, std::size_t count, Element element) {
  Bytes bytes(count * size_of(type));
  for (std::size_t index = 0; index < count; ++index) write_element(type, bytes.data(), index, element(index));
  return bytes;
}

::testing::AssertionResult same_elements(DataType type, const Bytes& actual, const Bytes& expected) {
  if (std::memcmp(actual.data(), expected.data(), expected.size()) == 0) return ::testing::AssertionSuccess();
  const auto index =
      static_cast<std::size_t>(std::ranges::mismatch(actual, expected).in1 - actual.begin()) / size_of(type);
  return ::testing::AssertionFailure() << "element " << index << " has the bits "
                                       << read_element(type, actual.data(), index) << ", not "
                                       << read_element(type, expected.data(), index);
}

class Kernels : public ::testing::TestWithParam<DataType> {
 protected:
  /// Both signs of the values at and beside zero, one, the smallest normal number, infinity and the last NaN.
  [[nodiscard]] std::vector<Bits> edges() const {
    std::vector<Bits> values;
    const Bits smallest_normal = is_floating(type_) ? Bits{1} << format_of(type_).mantissa_bits : sign_bit(type_) / 2;
    for (const Bits centre : {Bits{0}, encode(type_, 1), smallest_normal, sign_bit(type_) - smallest_normal}) {
      for (const Bits bits : {centre - 1, centre, centre + 1}) {
        values.insert(values.end(), {wrap(type_, bits), wrap(type_, bits ^ sign_bit(type_))});
      }
    }
    return values;
  }

  /// Every value of a type of 8 or 16 bits; for the others the edges and random ones.
  std::vector<Bits> operands() {
    const bool is_small = size_of(type_) <= 2;
    std::vector<Bits> values = is_small ? std::vector<Bits>() : edges();
    const std::size_t count = is_small ? 2 * sign_bit(type_) : 8191;
    while (values.size() < count) values.push_back(is_small ? values.size() : wrap(type_, random_()));
    return values;
  }

  /// What each operand meets: every value of an 8-bit type, or else the edges.
  std::vector<Bits> partners() { return size_of(type_) == 1 ? operands() : edges(); }

  [[nodiscard]] Bytes pack(const std::vector<Bits>& values) const {
    return generate(type_, values.size(), [&](std::size_t index) { return values[index]; });
  }

  void expect_combinations(const std::vector<Bits>& left, const std::vector<Bits>& right) const {
    const Bytes left_bytes = pack(left);
    const Bytes right_bytes = pack(right);
    for (const ReduceOp op : kCombiningOps) {
      const Bytes expected = generate(type_, left.size(),
                                      [&](std::size_t index) { return combine(type_, op, left[index], right[index]); });
      for (const auto& [name, kernel] : on_each_instruction_set([&] { return kernels::combine_kernel(type_, op); })) {
        Bytes actual(expected.size());
        kernel(actual.data(), left_bytes.data(), right_bytes.data(), left.size());
        EXPECT_TRUE(same_elements(type_, actual, expected)) << name_of(op) << " on " << name;
        kernel(actual.data(), right_bytes.data(), left_bytes.data(), left.size());
        EXPECT_TRUE(same_elements(type_, actual, expected)) << name_of(op) << ", swapped, on " << name;
      }
    }
  }

  const DataType type_ = GetParam();
  std::mt19937_64 random_{test_seed()};
};

TEST_P(Kernels, CombineEachOperandWithEachPartner) {
  const std::vector<Bits> values = operands();
  std::vector<Bits> left;
  std::vector<Bits> right;
  for (const Bits partner : partners()) {
    left.insert(left.end(), values.begin(), values.end());
    right.resize(left.size(), partner);
  }
  expect_combinations(left, right);
}

// Sums round, tie and cancel only where the exponents are close.
TEST_P(Kernels, CombineRandomPartnersNearAndFar) {
  const int near_bits = is_floating(type_) ? format_of(type_).mantissa_bits + 3 : 4;
  const Bits near = ((Bits{1} << near_bits) - 1) | sign_bit(type_);
  std::vector<Bits> left;
  std::vector<Bits> right;
  for (const Bits value : operands()) {
    for (const Bits changed : {near, near, near, ~Bits{0}, ~Bits{0}}) {
      left.push_back(value);
      right.push_back(wrap(type_, value ^ (random_() & changed)));
    }
  }
  expect_combinations(left, right);
}

TEST_P(Kernels, MultiplyByOneElement) {
  const std::vector<Bits> values = operands();
  const Bytes source = pack(values);
  const auto multipliers = on_each_instruction_set([&] { return kernels::multiply_kernel(type_); });
  for (const Bits factor : {encode(type_, 0), encode(type_, -3), sign_bit(type_) - 1, wrap(type_, random_())}) {
    const Bytes expected = generate(
        type_, values.size(), [&](std::size_t index) { return combine(type_, ReduceOp::prod, values[index], factor); });
    for (const auto& [name, kernel] : multipliers) {
      Bytes actual = source;
      kernel(actual.data(), actual.data(), pack({factor}).data(), values.size());
      EXPECT_TRUE(same_elements(type_, actual, expected)) << "factor " << factor << " on " << name;
    }
  }
}

TEST_P(Kernels, DivideByARankCount) {
  const std::vector<Bits> values = operands();
  const Bytes source = pack(values);
  const auto dividers = on_each_instruction_set([&] { return kernels::divide_kernel(type_); });
  for (const std::uint32_t divisor : {1U, 2U, 3U, 7U, 200U, 1023U, 1U << 31}) {
    const Bytes expected =
        generate(type_, values.size(), [&](std::size_t index) { return divide(type_, values[index], divisor); });
    for (const auto& [name, kernel] : dividers) {
      Bytes actual = source;
      kernel(actual.data(), actual.data(), divisor, values.size());
      EXPECT_TRUE(same_elements(type_, actual, expected)) << "divisor " << divisor << " on " << name;
    }
  }
}

TEST_P(Kernels, ConvertNarrowFloatsToFloat32AndBack) {
  if (kernels::widen_kernel(type_) == nullptr) return;
  constexpr DataType kWide = DataType::float32;
  const std::size_t count = 2 * sign_bit(type_) - 1;
  const Bytes narrow = generate(type_, count, [](std::size_t index) { return index; });
  const Bytes wide = generate(kWide, count, [&](std::size_t index) { return encode(kWide, decode(type_, index)); });
  for (const auto& [name, kernel] : on_each_instruction_set([&] { return kernels::widen_kernel(type_); })) {
    Bytes actual(wide.size());
    kernel(actual.data(), narrow.data(), count);
    const auto with_one_nan = [&](std::size_t index) {
      return encode(kWide, decode(kWide, read_element(kWide, actual.data(), index)));
    };
    EXPECT_TRUE(same_elements(kWide, generate(kWide, count, with_one_nan), wide)) << name;
  }
  // The scattered high bits reach every exponent, and the low ones fall on ties and beside them.
  const auto bits_of = [](std::size_t index) {
    return wrap(kWide, (index * 0x9e3779b1 & ~Bits{0xfff}) + index % 3 - 1);
  };
  const Bytes unrounded = generate(kWide, count, bits_of);
  const Bytes rounded =
      generate(type_, count, [&](std::size_t index) { return encode(type_, decode(kWide, bits_of(index))); });
  for (const auto& [name, kernel] : on_each_instruction_set([&] { return kernels::narrow_kernel(type_); })) {
    Bytes actual(rounded.size());
    kernel(actual.data(), unrounded.data(), count);
    EXPECT_TRUE(same_elements(type_, actual, rounded)) << name;
  }
}

// Each source ends with its allocation, so that AddressSanitizer sees a read past it.
TEST_P(Kernels, TakeAnyCountAndAddressAndWriteNothingElse) {
  const auto noise = [&](std::size_t size) {
    return generate(DataType::uint8, size, [&](std::size_t) { return random_(); });
  };
  const auto adders = on_each_instruction_set([&] { return kernels::combine_kernel(type_, ReduceOp::sum); });
  for (std::size_t count = 0; count <= 300; ++count) {
    const std::size_t size = count * size_of(type_);
    const std::size_t offset = 1 + random_() % 64;
    const Bytes other = noise(3 + size);
    const Bytes before = noise(offset + size + 64);
    Bytes expected = before;
    for (std::size_t index = 0; index < count; ++index) {
      const Bits sum = combine(type_, ReduceOp::sum, read_element(type_, &before[offset], index),
                               read_element(type_, other.data() + 3, index));
      write_element(type_, &expected[offset], index, sum);
    }
    for (const auto& [name, kernel] : adders) {
      Bytes over_left = before;
      Bytes over_right = before;
      kernel(&over_left[offset], &over_left[offset], other.data() + 3, count);
      kernel(&over_right[offset], other.data() + 3, &over_right[offset], count);
      ASSERT_EQ(over_left, expected) << count << " elements on " << name;
      ASSERT_EQ(over_right, expected) << count << " elements on " << name;
    }
  }
}

TEST_P(Kernels, AverageAndPremultipliedSumCombineAsSum) {
  EXPECT_EQ(kernels::combine_kernel(type_, ReduceOp::avg), kernels::combine_kernel(type_, ReduceOp::sum));
  EXPECT_EQ(kernels::combine_kernel(type_, ReduceOp::premul_sum), kernels::combine_kernel(type_, ReduceOp::sum));
}

TEST_P(Kernels, IgnoreAndKeepTheFloatingPointModeOfTheThread) {
  const std::vector<Bits> values = operands();
  const Bytes source = pack(values);
  const Bytes expected =
      generate(type_, values.size(), [&](std::size_t index) { return divide(type_, values[index], 3); });
  for (const auto& [name, kernel] : on_each_instruction_set([&] { return kernels::divide_kernel(type_); })) {
    Bytes actual(source.size());
    std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
    kernel(actual.data(), source.data(), 3, values.size());
    const volatile float tiny = 0x1p-60F;
    const volatile float sum_afterwards = 1.0F + tiny;
    std::fesetenv(FE_DFL_ENV);
    EXPECT_TRUE(same_elements(type_, actual, expected)) << name;
    EXPECT_GT(sum_afterwards, 1.0F) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(, Kernels, ::testing::ValuesIn(kAllTypes),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST(Dispatch, ChoosesVectorsWhereTheProcessorHasThem) {
  const auto names = on_each_instruction_set([] { return true; });
  EXPECT_TRUE(names.contains(kernels::instruction_set()));
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0) {
    EXPECT_GE(names.size(), 3U);
    EXPECT_TRUE(std::string_view(kernels::instruction_set()).starts_with("AVX"));
  }
}

}  // namespace
}  // namespace shunt::testing
