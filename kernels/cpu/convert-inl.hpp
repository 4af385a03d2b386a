// Conversions between float and the narrower formats, one element in each 32-bit lane.
//
// Highway's own will not do: they truncate bfloat16, and without F16C they truncate float16 too and know neither
// infinity nor NaN.

// Highway includes this file once for each instruction set, and flips HWY_TARGET_TOGGLE in between.
#if defined(SHUNT_KERNELS_CONVERT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHUNT_KERNELS_CONVERT_INL
#undef SHUNT_KERNELS_CONVERT_INL
#else
#define SHUNT_KERNELS_CONVERT_INL
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "kernels/formats.hpp"

HWY_BEFORE_NAMESPACE();
namespace shunt::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Words = hn::Vec<hn::ScalableTag<std::uint32_t>>;

HWY_INLINE Words words(std::uint32_t value) { return hn::Set(hn::ScalableTag<std::uint32_t>(), value); }
HWY_INLINE Words bits_of(Floats values) { return hn::BitCast(hn::ScalableTag<std::uint32_t>(), values); }
HWY_INLINE Floats floats_of(Words bits) { return hn::BitCast(hn::ScalableTag<float>(), bits); }

/// For lanes whose top bit is clear. Unsigned comparisons cost three instructions before AVX-512.
HWY_INLINE auto is_below(Words left, Words right) {
  const hn::ScalableTag<std::int32_t> tag;
  return hn::RebindMask(hn::ScalableTag<std::uint32_t>(), hn::Lt(hn::BitCast(tag, left), hn::BitCast(tag, right)));
}

/// Shifts right, rounding to the nearest even value.
template <int kShift, typename Vector>
HWY_INLINE Vector round_off(Vector bits) {
  const hn::DFromV<Vector> tag;
  const Vector odd = hn::And(hn::ShiftRight<kShift>(bits), hn::Set(tag, 1));
  return hn::ShiftRight<kShift>(hn::Add(hn::Add(bits, hn::Set(tag, (1 << (kShift - 1)) - 1)), odd));
}

template <typename Narrow>
struct Converter {
  static constexpr int kShift = Float32::kMantissaBits - Narrow::kMantissaBits;
  static constexpr int kSignShift = 32 - Narrow::kWidth;
  static constexpr std::uint32_t kSign = 1U << 31;
  static constexpr std::uint32_t kExponentOne = 1U << Float32::kMantissaBits;
  static constexpr std::uint32_t kRebias = (Float32::kBias - Narrow::kBias) * kExponentOne;
  static constexpr std::uint32_t kSmallestNormal = kRebias + kExponentOne;
  /// With float's own exponent, a format is simply the upper bits of a float.
  static constexpr bool kIsPrefix = kRebias == 0;

  /// Reads the low bits of each lane and ignores the rest.
  static HWY_INLINE Floats widen(Words bits) {
    const Words raised = hn::ShiftLeft<kSignShift>(bits);
    if constexpr (kIsPrefix) return floats_of(raised);
    const Words magnitude = widen_magnitude(hn::And(bits, words(Narrow::kMagnitude)));
    return floats_of(hn::Or(magnitude, hn::And(raised, words(kSign))));
  }

  /// Leaves the upper bits of each lane clear.
  static HWY_INLINE Words narrow(Floats values) {
    const auto is_nan = hn::RebindMask(hn::ScalableTag<std::uint32_t>(), hn::IsNaN(values));
    return hn::IfThenElse(is_nan, words(Narrow::kNan), narrow_number(bits_of(values)));
  }

 private:
  static HWY_INLINE Words widen_magnitude(Words magnitude) {
    const Words aligned = hn::ShiftLeft<kShift>(magnitude);
    const Words normal = hn::Add(aligned, words(kRebias));
    // Read with the smallest normal exponent, a subnormal is too large by exactly the implied leading one.
    const Words smallest = words(kSmallestNormal);
    const Words subnormal = bits_of(hn::Sub(floats_of(hn::Add(aligned, smallest)), floats_of(smallest)));
    const Words finite = hn::IfThenElse(is_below(normal, smallest), subnormal, normal);
    const auto is_special = is_below(words(Narrow::kLargestFinite), magnitude);
    return hn::Or(finite, hn::IfThenElseZero(is_special, words(Float32::kLargestNumber)));
  }

  static HWY_INLINE Words narrow_number(Words bits) {
    if constexpr (kIsPrefix) return round_off<kShift>(bits);
    constexpr std::uint32_t kLimit = (std::uint32_t{Narrow::kLargestResult} << kShift) + kRebias;
    const Words magnitude = hn::Min(hn::AndNot(words(kSign), bits), words(kLimit));
    const Words normal = round_off<kShift>(hn::Sub(magnitude, words(kRebias)));
    // The last place of this number is worth the smallest subnormal, so adding to it does the rounding.
    const Words anchor = words(kSmallestNormal + kShift * kExponentOne);
    const Words subnormal = hn::Sub(bits_of(hn::Add(floats_of(magnitude), floats_of(anchor))), anchor);
    const Words sign = hn::ShiftRight<kSignShift>(hn::And(bits, words(kSign)));
    return hn::Or(hn::IfThenElse(is_below(magnitude, words(kSmallestNormal)), subnormal, normal), sign);
  }
};

}  // namespace shunt::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
