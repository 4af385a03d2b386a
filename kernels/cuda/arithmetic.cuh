// Arithmetic on elements, with the results that kernels/cpu/reduce.hpp specifies. Each floating-point step is an
// instruction with explicit rounding, so no compiler can fuse two.
#pragma once

#include "device_kernels/machine.cuh"
#include "shunt/types.hpp"

namespace shunt::cuda {

#define SHUNT_FLOAT_OPERATION(function, instruction)                            \
  SHUNT_DEVICE float function(float left, float right) {                        \
    float result;                                                               \
    asm(instruction ".f32 %0, %1, %2;" : "=f"(result) : "f"(left), "f"(right)); \
    return result;                                                              \
  }                                                                             \
  SHUNT_DEVICE double function(double left, double right) {                     \
    double result;                                                              \
    asm(instruction ".f64 %0, %1, %2;" : "=d"(result) : "d"(left), "d"(right)); \
    return result;                                                              \
  }
SHUNT_FLOAT_OPERATION(sum_of, "add.rn")
SHUNT_FLOAT_OPERATION(product_of, "mul.rn")
SHUNT_FLOAT_OPERATION(quotient_of, "div.rn")
SHUNT_FLOAT_OPERATION(minimum_of, "min")
SHUNT_FLOAT_OPERATION(maximum_of, "max")
#undef SHUNT_FLOAT_OPERATION

SHUNT_DEVICE float from_float16(std::uint32_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<std::uint16_t>(bits)));
  return value;
}

SHUNT_DEVICE float from_bfloat16(std::uint32_t bits) { return bits_as<float>(bits << 16); }

SHUNT_DEVICE std::uint32_t to_float16_pair(float low, float high) {
  std::uint32_t bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

SHUNT_DEVICE std::uint32_t to_bfloat16_pair(float low, float high) {
  std::uint32_t bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

// sm_80 has no instructions for the 8-bit floats.
SHUNT_DEVICE float from_e4m3(std::uint32_t bits) {
  if ((bits & 0x7f) == 0x7f) return bits_as<float>(0x7fffffffU);
  return product_of(bits_as<float>((bits & 0x80) << 24 | (bits & 0x7f) << 20), 0x1p120F);
}

template <int kMantissaBits, int kBias>
SHUNT_DEVICE std::uint32_t to_float8(float value, float largest) {
  constexpr int kDropped = 23 - kMantissaBits;
  constexpr std::uint32_t kLeastNormal = (128 - kBias) << 23;
  // Adding this rounds to the spacing of the subnormals.
  constexpr std::uint32_t kRounder = kLeastNormal + (kDropped << 23);
  const auto bits = bits_as<std::uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return 0x7f;
  const std::uint32_t sign = bits >> 31 << 7;
  const std::uint32_t magnitude = lesser(bits & 0x7fffffff, bits_as<std::uint32_t>(largest));
  if (magnitude < kLeastNormal) {
    return sign | (bits_as<std::uint32_t>(sum_of(bits_as<float>(magnitude), bits_as<float>(kRounder))) - kRounder);
  }
  const std::uint32_t rounded = magnitude + (1 << (kDropped - 1)) - 1 + (magnitude >> kDropped & 1);
  return sign | ((rounded >> kDropped) - ((127 - kBias) << kMantissaBits));
}

/// For the floating-point types of up to 32 bits.
SHUNT_DEVICE float widen(DataType type, std::uint32_t bits) {
  if (type == DataType::float32) return bits_as<float>(bits);
  if (type == DataType::bfloat16) return from_bfloat16(bits);
  if (type == DataType::float8_e4m3) return from_e4m3(bits);
  return from_float16(type == DataType::float16 ? bits : bits << 8);
}

SHUNT_DEVICE std::uint32_t narrow(DataType type, float value) {
  if (type == DataType::float32) return bits_as<std::uint32_t>(value);
  if (type == DataType::bfloat16) return to_bfloat16_pair(value, 0);
  if (type == DataType::float16) return to_float16_pair(value, 0);
  return type == DataType::float8_e4m3 ? to_float8<3, 7>(value, 448) : to_float8<2, 15>(value, 57344);
}

template <typename Float>
SHUNT_DEVICE Float combine_floats(ReduceOp op, Float left, Float right) {
  if (op == ReduceOp::prod) return product_of(left, right);
  if (op == ReduceOp::max) return maximum_of(left, right);
  return op == ReduceOp::min ? minimum_of(left, right) : sum_of(left, right);
}

/// Only single precision gives the same NaN whatever went in.
SHUNT_DEVICE std::uint64_t with_one_nan(double value) {
  const auto bits = bits_as<std::uint64_t>(value);
  return bits << 1 > std::uint64_t{0x7ff} << 53 ? ~std::uint64_t{0} >> 1 : bits;
}

/// A type, for elements held in the low bits of a word. Results may have stray bits above them.
struct Elements {
  DataType type;
  std::uint32_t width;  ///< In bytes.

  [[nodiscard]] SHUNT_DEVICE bool is_signed() const { return static_cast<int>(type) % 2 == 0; }

  [[nodiscard]] SHUNT_DEVICE std::int64_t sign_extended(std::uint64_t bits) const {
    return static_cast<std::int64_t>(bits << (64 - 8 * width)) >> (64 - 8 * width);
  }

  [[nodiscard]] SHUNT_DEVICE std::uint64_t combine(ReduceOp op, std::uint64_t left, std::uint64_t right) const {
    if (type == DataType::float64)
      return with_one_nan(combine_floats(op, bits_as<double>(left), bits_as<double>(right)));
    if (is_floating(type)) return narrow(type, combine_floats(op, widen(type, left), widen(type, right)));
    if (op == ReduceOp::prod) return left * right;
    if (op != ReduceOp::min && op != ReduceOp::max) return left + right;
    const bool less = is_signed() ? sign_extended(left) < sign_extended(right) : left < right;
    return less == (op == ReduceOp::min) ? left : right;
  }

  [[nodiscard]] SHUNT_DEVICE std::uint64_t divide(std::uint64_t bits, double divisor) const {
    if (type == DataType::float64) return with_one_nan(quotient_of(bits_as<double>(bits), divisor));
    if (is_floating(type)) return narrow(type, quotient_of(widen(type, bits), static_cast<float>(divisor)));
    const bool negative = is_signed() && sign_extended(bits) < 0;
    const std::uint64_t quotient =
        (negative ? -static_cast<std::uint64_t>(sign_extended(bits)) : bits) / static_cast<std::uint32_t>(divisor);
    return negative ? -quotient : quotient;
  }
};

SHUNT_DEVICE Elements elements_of(std::uint32_t type) {
  // A hexadecimal digit for each type, the first one last.
  constexpr std::uint64_t kWidths = 0x112842884411;
  return {static_cast<DataType>(type), static_cast<std::uint32_t>(kWidths >> (4 * type) & 0xf)};
}

}  // namespace shunt::cuda
