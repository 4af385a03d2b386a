// The bit layouts of the floating-point types.
#pragma once

#include <cstdint>
#include <limits>

namespace shunt::kernels {

/// What a result too large for the format becomes. CUDA's 8-bit conversions, which NCCL uses, saturate.
enum class Overflow : std::uint8_t { infinity, saturate };

/// A sign, an exponent and `kMantissa` bits, held in the signed integer `Integer`.
template <typename Integer, int kMantissa, Overflow kOnOverflow = Overflow::infinity, bool kWithInfinity = true>
struct Format {
  using Bits = Integer;

  static constexpr int kWidth = 8 * sizeof(Bits);
  static constexpr int kMantissaBits = kMantissa;
  static constexpr int kBias = (1 << (kWidth - kMantissa - 2)) - 1;
  static constexpr bool kSaturates = kOnOverflow == Overflow::saturate;

  /// Every bit but the sign.
  static constexpr Bits kMagnitude = std::numeric_limits<Bits>::max();
  /// The only NaN that kernels produce. Processors disagree on which payload survives, so none does.
  static constexpr Bits kNan = kMagnitude;
  /// Greater magnitudes are NaNs.
  static constexpr Bits kLargestNumber = kWithInfinity ? kMagnitude >> kMantissa << kMantissa : kMagnitude - 1;
  static constexpr Bits kLargestFinite = kWithInfinity ? kLargestNumber - 1 : kLargestNumber;
  static constexpr Bits kLargestResult = kSaturates ? kLargestFinite : kLargestNumber;
};

using Float64 = Format<std::int64_t, 52>;
using Float32 = Format<std::int32_t, 23>;
using Float16 = Format<std::int16_t, 10>;
using Bfloat16 = Format<std::int16_t, 7>;
using Float8E5M2 = Format<std::int8_t, 2, Overflow::saturate>;
using Float8E4M3 = Format<std::int8_t, 3, Overflow::saturate, false>;

}  // namespace shunt::kernels
