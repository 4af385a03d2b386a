// The loop that runs an operator over buffers of any length and alignment.

// Highway includes this file once for each instruction set, and flips HWY_TARGET_TOGGLE in between.
#if defined(SHUNT_KERNELS_TRANSFORM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHUNT_KERNELS_TRANSFORM_INL
#undef SHUNT_KERNELS_TRANSFORM_INL
#else
#define SHUNT_KERNELS_TRANSFORM_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "kernels/float_mode.hpp"

HWY_BEFORE_NAMESPACE();
namespace shunt::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Tag>
using Lanes = std::array<hn::TFromD<Tag>, hn::MaxLanes(Tag())>;

template <typename Word>
HWY_INLINE Word load_word(const std::byte* source) {
  Word word = 0;
  std::memcpy(&word, source, sizeof word);
  return word;
}

/// Loads `size` bytes, at most one vector, and pads them with zeros or copies. Loading what was just stored in pieces
/// stalls the processor, which shows in a call of a few bytes.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_part(const std::byte* source, std::size_t size) {
#if HWY_TARGET == HWY_AVX3
  const hn::Repartition<std::uint8_t, Tag> bytes;
  return hn::BitCast(Tag(),
                     hn::MaskedLoad(hn::FirstN(bytes, size), bytes, reinterpret_cast<const std::uint8_t*>(source)));
#else
  if constexpr (sizeof(Lanes<Tag>) >= sizeof(std::uint64_t)) {
    if (size == 4 || size == 8) {
      const std::uint64_t bits = size == 4 ? load_word<std::uint32_t>(source) : load_word<std::uint64_t>(source);
      return hn::BitCast(Tag(), hn::Set(hn::Repartition<std::uint64_t, Tag>(), bits));
    }
  }
  Lanes<Tag> lanes{};
  std::memcpy(lanes.data(), source, size);
  return hn::LoadU(Tag(), lanes.data());
#endif
}

template <typename Tag>
HWY_INLINE void store_part(hn::Vec<Tag> vector, std::byte* target, std::size_t size) {
  Lanes<Tag> lanes;
  hn::StoreU(vector, Tag(), lanes.data());
  std::memcpy(target, lanes.data(), size);
}

/// Vector instructions take any address, but Highway's fallback in plain C++ needs that of a whole lane.
inline constexpr bool kTakesAnyAddress = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load(const std::byte* source) {
  if constexpr (kTakesAnyAddress) return hn::LoadU(Tag(), reinterpret_cast<const hn::TFromD<Tag>*>(source));
  return load_part<Tag>(source, sizeof(Lanes<Tag>));
}

template <typename Tag>
HWY_INLINE void store(hn::Vec<Tag> vector, std::byte* target) {
  if constexpr (kTakesAnyAddress) {
    hn::StoreU(vector, Tag(), reinterpret_cast<hn::TFromD<Tag>*>(target));
  } else {
    store_part<Tag>(vector, target, sizeof(Lanes<Tag>));
  }
}

/// An operator so short that the loop around it would show. Unrolling the others gains nothing and compiles slowly.
template <typename Operator>
concept Unrolled = Operator::kUnrolled;

/// target = apply(sources...), over `size` bytes. The last elements go through the same operator as the others, so a
/// result never depends on where a buffer was cut.
template <typename Operator, typename... Bytes>
HWY_INLINE void transform(const Operator& apply, std::size_t size, std::byte* target, const Bytes*... sources) {
  using Tag = typename Operator::Tag;
  constexpr std::size_t kStep = sizeof(Lanes<Tag>);
  const DefaultFloatMode mode;
  std::size_t at = 0;
  if constexpr (kTakesAnyAddress && Unrolled<Operator>) {
    for (; size - at >= 4 * kStep; at += 4 * kStep) {
      const auto first = apply(load<Tag>(sources + at)...);
      const auto second = apply(load<Tag>(sources + at + kStep)...);
      const auto third = apply(load<Tag>(sources + at + 2 * kStep)...);
      const auto fourth = apply(load<Tag>(sources + at + 3 * kStep)...);
      store<Tag>(first, target + at);
      store<Tag>(second, target + at + kStep);
      store<Tag>(third, target + at + 2 * kStep);
      store<Tag>(fourth, target + at + 3 * kStep);
    }
  }
  for (; size - at >= kStep; at += kStep) store<Tag>(apply(load<Tag>(sources + at)...), target + at);
  if (at != size) store_part<Tag>(apply(load_part<Tag>(sources + at, size - at)...), target + at, size - at);
}

/// A binary operator whose right operand is one element, repeated.
template <typename Operator>
class WithConstant {
 public:
  using Tag = typename Operator::Tag;

  HWY_INLINE WithConstant(const void* element, std::size_t size) {
    std::array<std::byte, sizeof(Lanes<Tag>)> pattern{};
    for (std::size_t at = 0; at < pattern.size(); at += size) std::memcpy(&pattern[at], element, size);
    constant_ = load<Tag>(pattern.data());
  }

  HWY_INLINE hn::Vec<Tag> operator()(hn::Vec<Tag> vector) const { return Operator()(vector, constant_); }

 private:
  hn::Vec<Tag> constant_;
};

}  // namespace shunt::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
