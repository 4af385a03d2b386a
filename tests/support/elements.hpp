// A plain scalar reference for the twelve element types. It shares no code with the kernels.
//
// An element is passed as its bits, in the low end of 64.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "shunt/types.hpp"

namespace shunt::testing {

using Bits = std::uint64_t;

inline constexpr std::array kAllTypes{DataType::int8,     DataType::uint8,       DataType::int32,
                                      DataType::uint32,   DataType::int64,       DataType::uint64,
                                      DataType::float16,  DataType::float32,     DataType::float64,
                                      DataType::bfloat16, DataType::float8_e4m3, DataType::float8_e5m2};
inline constexpr std::array kAllOps{ReduceOp::sum, ReduceOp::prod, ReduceOp::max,
                                    ReduceOp::min, ReduceOp::avg,  ReduceOp::premul_sum};

static_assert(std::endian::native == std::endian::little);

inline Bits read_element(DataType type, const void* buffer, std::size_t index) {
  Bits bits = 0;
  std::memcpy(&bits, static_cast<const std::byte*>(buffer) + index * size_of(type), size_of(type));
  return bits;
}

inline void write_element(DataType type, void* buffer, std::size_t index, Bits bits) {
  std::memcpy(static_cast<std::byte*>(buffer) + index * size_of(type), &bits, size_of(type));
}

constexpr Bits sign_bit(DataType type) { return Bits{1} << (8 * size_of(type) - 1); }
/// Drops the bits that the type has no room for.
constexpr Bits wrap(DataType type, Bits bits) { return bits & (2 * sign_bit(type) - 1); }

constexpr bool is_signed_integer(DataType type) {
  return type == DataType::int8 || type == DataType::int32 || type == DataType::int64;
}

constexpr std::int64_t sign_extend(DataType type, Bits bits) {
  return static_cast<std::int64_t>((bits ^ sign_bit(type)) - sign_bit(type));
}

struct FloatFormat {
  int mantissa_bits;
  int least_exponent;  ///< Of a normal number.
  double largest;
  bool saturates;
};

constexpr FloatFormat format_of(DataType type) {
  switch (type) {
    case DataType::float16:
      return {10, -14, 65504, false};
    case DataType::bfloat16:
      return {7, -126, 0x1.FEp127, false};
    case DataType::float8_e4m3:
      return {3, -6, 448, true};
    case DataType::float8_e5m2:
      return {2, -14, 57344, true};
    case DataType::float32:
      return {23, -126, std::numeric_limits<float>::max(), false};
    default:
      return {52, -1022, std::numeric_limits<double>::max(), false};
  }
}

/// The element's value, which is exact except for integers beyond 2^53.
inline double decode(DataType type, Bits bits) {
  if (is_signed_integer(type)) return static_cast<double>(sign_extend(type, bits));
  if (!is_floating(type)) return static_cast<double>(bits);

  const FloatFormat format = format_of(type);
  const Bits leading_one = Bits{1} << format.mantissa_bits;
  const Bits mantissa = bits % leading_one;
  const int field = static_cast<int>((bits & ~sign_bit(type)) / leading_one);
  double magnitude = std::ldexp(static_cast<double>(field == 0 ? mantissa : leading_one + mantissa),
                                std::max(field - 1, 0) + format.least_exponent - format.mantissa_bits);
  if (magnitude > format.largest) magnitude = mantissa == 0 ? HUGE_VAL : std::nan("");
  return (bits & sign_bit(type)) != 0 ? -magnitude : magnitude;
}

/// The nearest element, with ties to even. For an integer type, `value` is whole, fits 64 signed bits, and wraps.
inline Bits encode(DataType type, double value) {
  if (!is_floating(type)) return wrap(type, static_cast<Bits>(static_cast<std::int64_t>(value)));
  if (std::isnan(value)) return sign_bit(type) - 1;

  const FloatFormat format = format_of(type);
  const Bits sign = std::signbit(value) ? sign_bit(type) : 0;
  const Bits infinity = (sign_bit(type) - 1) >> format.mantissa_bits << format.mantissa_bits;
  const double magnitude = format.saturates ? std::min(std::abs(value), format.largest) : std::abs(value);
  if (std::isinf(magnitude)) return sign | infinity;

  const int exponent = std::max(std::ilogb(magnitude), format.least_exponent);
  const auto digits = static_cast<Bits>(std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent)));
  const Bits rounded = (static_cast<Bits>(exponent - format.least_exponent) << format.mantissa_bits) + digits;
  return sign | (format.saturates ? rounded : std::min(rounded, infinity));
}

inline double combine_values(ReduceOp op, double left, double right) {
  if (op == ReduceOp::prod) return left * right;
  if (op != ReduceOp::min && op != ReduceOp::max) return left + right;
  if (std::isnan(left)) return right;
  if (std::isnan(right)) return left;
  const bool left_is_less = left == right ? std::signbit(left) : left < right;
  return left_is_less == (op == ReduceOp::min) ? left : right;
}

/// avg and premul_sum combine as sum.
inline Bits combine(DataType type, ReduceOp op, Bits left, Bits right) {
  if (is_floating(type)) return encode(type, combine_values(op, decode(type, left), decode(type, right)));
  if (op == ReduceOp::prod) return wrap(type, left * right);
  if (op != ReduceOp::min && op != ReduceOp::max) return wrap(type, left + right);
  const bool left_is_less = is_signed_integer(type) ? sign_extend(type, left) < sign_extend(type, right) : left < right;
  return left_is_less == (op == ReduceOp::min) ? left : right;
}

/// Integers round toward zero.
inline Bits divide(DataType type, Bits bits, std::uint32_t divisor) {
  if (is_floating(type)) return encode(type, decode(type, bits) / divisor);
  return is_signed_integer(type) ? wrap(type, static_cast<Bits>(sign_extend(type, bits) / divisor)) : bits / divisor;
}

}  // namespace shunt::testing
