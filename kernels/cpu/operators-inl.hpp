// Operators on whole vectors. One that works on elements as they lie in memory names its vector type as `Tag`.

// Highway includes this file once for each instruction set, and flips HWY_TARGET_TOGGLE in between.
#if defined(SHUNT_KERNELS_OPERATORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHUNT_KERNELS_OPERATORS_INL
#undef SHUNT_KERNELS_OPERATORS_INL
#else
#define SHUNT_KERNELS_OPERATORS_INL
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

#include "kernels/convert-inl.hpp"
#include "kernels/formats.hpp"

HWY_BEFORE_NAMESPACE();
namespace shunt::kernels::HWY_NAMESPACE {

struct Sum {
  template <typename Vector>
  HWY_INLINE Vector operator()(Vector left, Vector right) const {
    return hn::Add(left, right);
  }
};

struct Product {
  template <typename Vector>
  HWY_INLINE Vector operator()(Vector left, Vector right) const {
    return hn::Mul(left, right);
  }
};

struct Minimum {
  template <typename Vector>
  HWY_INLINE Vector operator()(Vector left, Vector right) const {
    return hn::Min(left, right);
  }
};

struct Maximum {
  template <typename Vector>
  HWY_INLINE Vector operator()(Vector left, Vector right) const {
    return hn::Max(left, right);
  }
};

struct Quotient {
  double divisor;

  template <typename Vector>
  HWY_INLINE Vector operator()(Vector dividend) const {
    return hn::Div(dividend, hn::Set(hn::DFromV<Vector>(), static_cast<hn::TFromV<Vector>>(divisor)));
  }
};

template <typename Integer, typename Operator>
struct OnIntegers : Operator {
  using Tag = hn::ScalableTag<Integer>;
  static constexpr bool kUnrolled = std::is_same_v<Operator, Sum>;
};

/// Processors multiply no bytes, so the even and the odd ones take turns in 16-bit lanes.
template <>
struct OnIntegers<std::uint8_t, Product> {
  using Tag = hn::ScalableTag<std::uint16_t>;

  HWY_INLINE hn::Vec<Tag> operator()(hn::Vec<Tag> left, hn::Vec<Tag> right) const {
    const auto low_byte = hn::Set(Tag(), 0xFF);
    const auto odd = hn::Mul(hn::ShiftRight<8>(left), hn::AndNot(low_byte, right));
    return hn::Or(hn::And(hn::Mul(left, right), low_byte), odd);
  }
};

template <typename Layout, typename Vector>
HWY_INLINE Vector with_one_nan(Vector values) {
  const auto nan = hn::Set(hn::RebindToSigned<hn::DFromV<Vector>>(), Layout::kNan);
  return hn::IfThenElse(hn::IsNaN(values), hn::BitCast(hn::DFromV<Vector>(), nan), values);
}

/// Arithmetic on a format narrower than float. Float has more than twice the digits of any, so rounding to float and
/// then to the format gives the correctly rounded result. The elements that share a 32-bit lane take turns, which needs
/// no shuffle.
template <typename Layout, typename Operator>
struct OnFloats {
  using Tag = hn::ScalableTag<std::uint32_t>;
  Operator apply;

  template <int kOffset = 0, typename... Packed>
  HWY_INLINE Words operator()(Packed... packed) const {
    const Floats values = apply(Converter<Layout>::widen(hn::ShiftRight<kOffset>(packed))...);
    const Words field = hn::ShiftLeft<kOffset>(Converter<Layout>::narrow(values));
    if constexpr (kOffset + Layout::kWidth == 32) {
      return field;
    } else {
      return hn::Or(field, operator()<kOffset + Layout::kWidth>(packed...));
    }
  }
};

template <typename Layout, typename Operator>
requires(Layout::kWidth >= 32) struct OnFloats<Layout, Operator> {
  using Tag = hn::ScalableTag<hwy::MakeFloat<typename Layout::Bits>>;
  static constexpr bool kUnrolled = std::is_same_v<Operator, Sum>;
  Operator apply;

  template <typename... Vectors>
  HWY_INLINE hn::Vec<Tag> operator()(Vectors... values) const {
    return with_one_nan<Layout>(apply(values...));
  }
};

#if HWY_TARGET != HWY_SCALAR
/// The same results as the general form, with fewer instructions: the two floats of each word are rounded together, as
/// 16-bit halves.
template <typename Operator>
struct OnFloats<Bfloat16, Operator> {
  using Tag = hn::ScalableTag<std::uint32_t>;
  Operator apply;

  template <typename... Packed>
  HWY_INLINE Words operator()(Packed... packed) const {
    const hn::ScalableTag<std::int16_t> halves;
    const auto halves_of = [&](Words bits) HWY_ATTR { return hn::BitCast(halves, bits); };
    const Words even = bits_of(apply(floats_of(hn::ShiftLeft<16>(packed))...));
    const Words odd = bits_of(apply(floats_of(hn::And(packed, words(0xFFFF0000)))...));
    const auto kept = hn::OddEven(halves_of(odd), halves_of(hn::ShiftRight<16>(even)));
    const auto dropped = hn::OddEven(halves_of(hn::ShiftLeft<16>(odd)), halves_of(even));
    // Positive above a half, and at a half if what is kept is odd.
    const auto excess = hn::OrAnd(hn::Xor(dropped, hn::SignBit(halves)), kept, hn::Set(halves, 1));
    const auto rounded = hn::Sub(kept, hn::VecFromMask(halves, hn::Gt(excess, hn::Zero(halves))));
    // Arithmetic gives only quiet NaNs, which show in the upper half.
    const auto magnitude = hn::And(kept, hn::Set(halves, Bfloat16::kMagnitude));
    const auto is_nan = hn::Gt(magnitude, hn::Set(halves, Bfloat16::kLargestNumber));
    return hn::BitCast(Tag(), hn::IfThenElse(is_nan, hn::Set(halves, Bfloat16::kNan), rounded));
  }
};
#endif

/// Minimum or maximum as CUDA has them: a NaN loses to any number, and -0 is less than +0.
///
/// Floats are ordered as their bits are when read as integers, except that two negative ones are reversed.
template <typename Layout, typename Operator>
struct OnFloatOrder {
  using Tag = hn::ScalableTag<typename Layout::Bits>;
  using Vector = hn::Vec<Tag>;
  using Opposite = std::conditional_t<std::is_same_v<Operator, Minimum>, Maximum, Minimum>;

  HWY_INLINE Vector operator()(Vector left, Vector right) const {
    const Vector first = hn::IfThenElse(exceeds(left, Layout::kLargestNumber), right, left);
    const Vector second = hn::IfThenElse(exceeds(right, Layout::kLargestNumber), first, right);
    const auto both_negative = hn::Lt(hn::And(first, second), hn::Zero(Tag()));
    const Vector chosen = hn::IfThenElse(both_negative, Opposite()(first, second), Operator()(first, second));
    return hn::IfThenElse(exceeds(chosen, Layout::kLargestNumber), hn::Set(Tag(), Layout::kNan), saturate(chosen));
  }

 private:
  static HWY_INLINE auto exceeds(Vector bits, typename Layout::Bits magnitude) {
    return hn::Gt(hn::And(bits, hn::Set(Tag(), Layout::kMagnitude)), hn::Set(Tag(), magnitude));
  }

  static HWY_INLINE Vector saturate(Vector bits) {
    if constexpr (Layout::kLargestResult == Layout::kLargestNumber) return bits;
    return hn::Sub(bits, hn::IfThenElseZero(exceeds(bits, Layout::kLargestResult), hn::Set(Tag(), 1)));
  }
};

}  // namespace shunt::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
