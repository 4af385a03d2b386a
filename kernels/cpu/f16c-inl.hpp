// Faster forms of OnFloats for the x86 processors that convert float16 in hardware. The results are the same.

// Highway includes this file once for each instruction set, and flips HWY_TARGET_TOGGLE in between.
#if defined(SHUNT_KERNELS_F16C_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHUNT_KERNELS_F16C_INL
#undef SHUNT_KERNELS_F16C_INL
#else
#define SHUNT_KERNELS_F16C_INL
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

#include "kernels/operators-inl.hpp"

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace shunt::kernels::HWY_NAMESPACE {

/// F16C converts correctly, and narrows float's one NaN to that of float16.
template <typename Operator>
struct OnFloats<Float16, Operator> {
  using Tag = hn::Rebind<std::uint16_t, hn::ScalableTag<float>>;
  Operator apply;

  template <typename... Packed>
  HWY_INLINE hn::Vec<Tag> operator()(Packed... packed) const {
    const hn::Rebind<hwy::float16_t, Tag> halves;
    const Floats values = apply(hn::PromoteTo(hn::ScalableTag<float>(), hn::BitCast(halves, packed))...);
    return hn::BitCast(Tag(), hn::DemoteTo(halves, with_one_nan<Float32>(values)));
  }
};

/// With its mantissa moved under that of float16, an 8-bit float reads as a float16 that is too small by `kScale`, even
/// if it is subnormal. Quotients stay with the general form, as they have too many digits to be rounded twice.
template <typename Layout, typename Operator>
requires(Layout::kWidth == 8 && !std::is_same_v<Operator, Quotient>) struct OnFloats<Layout, Operator> {
  using Tag = hn::ScalableTag<std::int16_t>;
  using Vector = hn::Vec<Tag>;

  HWY_INLINE Vector operator()(Vector left, Vector right) const {
    const Vector even = narrow(apply(widen(hn::ShiftLeft<8>(left)), widen(hn::ShiftLeft<8>(right))));
    const Vector odd = narrow(apply(widen(left), widen(right)));
    return hn::Or(even, hn::ShiftLeft<8>(odd));
  }

 private:
  static constexpr int kShift = Float16::kMantissaBits - Layout::kMantissaBits;
  static constexpr float kScale = 1 << (Float16::kBias - Layout::kBias);

  static HWY_INLINE Vector lanes(int value) { return hn::Set(Tag(), static_cast<std::int16_t>(value)); }

  /// Reads the upper byte of each lane.
  static HWY_INLINE Vector widen(Vector bits) {
    if constexpr (kShift == 8) return hn::And(bits, lanes(0xFF00));
    const Vector magnitude = hn::ShiftRight<8 - kShift>(hn::And(bits, lanes(0x7F00)));
    const Vector nan = hn::VecFromMask(Tag(), hn::Gt(magnitude, lanes(Layout::kLargestNumber << kShift)));
    return hn::Or3(magnitude, hn::And(bits, lanes(0x8000)), nan);
  }

  /// Leaves the upper byte of each lane clear.
  static HWY_INLINE Vector narrow(Vector halves) {
    const Vector magnitude = hn::And(halves, lanes(Float16::kMagnitude));
    const Vector rounded = round_off<kShift>(hn::Min(magnitude, lanes(Layout::kLargestResult << kShift)));
    const Vector number = hn::Or(rounded, hn::And(hn::ShiftRight<8>(halves), lanes(0x80)));
    return hn::IfThenElse(hn::Gt(magnitude, lanes(Float16::kLargestNumber)), lanes(Layout::kNan), number);
  }

  static HWY_INLINE Vector apply(Vector left, Vector right) {
    const hn::Half<Tag> half;
    return hn::Combine(Tag(), apply_to_half(hn::UpperHalf(half, left), hn::UpperHalf(half, right)),
                       apply_to_half(hn::LowerHalf(left), hn::LowerHalf(right)));
  }

  template <typename Half>
  static HWY_INLINE Half apply_to_half(Half left, Half right) {
    const hn::ScalableTag<float> floats;
    const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
    Floats values =
        Operator()(hn::PromoteTo(floats, hn::BitCast(halves, left)), hn::PromoteTo(floats, hn::BitCast(halves, right)));
    if constexpr (std::is_same_v<Operator, Product> && kScale != 1) values = hn::Mul(values, hn::Set(floats, kScale));
    return hn::BitCast(hn::Half<Tag>(), hn::DemoteTo(halves, values));
  }
};

}  // namespace shunt::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
