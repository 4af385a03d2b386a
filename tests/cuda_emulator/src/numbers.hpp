// PTX's number formats. Floats are computed as doubles: rounding twice is harmless for add, multiply, divide and square
// root, since a double has over twice the digits of the other formats.
#pragma once

#include <bit>

#include "basics.hpp"

namespace emulator {

enum class Kind : std::uint8_t { none, unsigned_integer, signed_integer, f16, bf16, f32, f64 };

constexpr Word low_bits(unsigned count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

struct Type {
  Kind kind = Kind::none;
  std::uint8_t bits = 0;

  [[nodiscard]] bool is_float() const { return kind >= Kind::f16; }
  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_integer; }
  [[nodiscard]] Word mask() const { return ~Word{0} >> (64 - bits); }
  [[nodiscard]] Word top_bit() const { return Word{1} << (bits - 1); }
  [[nodiscard]] Word sign() const { return Word{is_signed()} << (bits - 1); }

  /// A register's bits above its type are arbitrary. Comparing ranks as unsigned numbers compares the values.
  [[nodiscard]] Word rank(Word value) const { return (value & mask()) ^ sign(); }
  [[nodiscard]] Word extend(Word value) const { return rank(value) - sign(); }
};

/// Rounds to the nearest even number of a 16-bit format.
inline Word round_to_16_bits(double value, int fraction_bits) {
  if (value != value) return 0x7fff;
  const auto bits = std::bit_cast<Word>(value);
  const Word sign = bits >> 63 << 15;
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 53) return sign;
  const Word digits = (bits & low_bits(52)) | Word{1} << 52;
  const Word rounded = (digits + low_bits(dropped - 1) + (digits >> dropped & 1)) >> dropped;
  const Word magnitude = (exponent < 1 ? 0 : static_cast<Word>(exponent - 1) << fraction_bits) + rounded;
  const Word infinity = 0x7fff & ~low_bits(fraction_bits);
  return sign | (magnitude < infinity ? magnitude : infinity);
}

inline double from_f16(Word bits) {
  const Word exponent = bits >> 10 & 31;
  const Word fraction = bits & 1023;
  const double magnitude =
      exponent == 0 ? static_cast<double>(fraction) * 0x1p-24
                    : std::bit_cast<double>((exponent == 31 ? 2047 : exponent + 1008) << 52 | fraction << 42);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

inline double to_double(Kind kind, Word bits) {
  if (kind == Kind::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (kind == Kind::f64) return std::bit_cast<double>(bits);
  return kind == Kind::f16 ? from_f16(bits) : std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
}

inline Word from_double(Kind kind, double value) {
  if (kind == Kind::f32) return value != value ? 0x7fffffff : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (kind == Kind::f64) return std::bit_cast<Word>(value);
  return round_to_16_bits(value, kind == Kind::f16 ? 10 : 7);
}

}  // namespace emulator
