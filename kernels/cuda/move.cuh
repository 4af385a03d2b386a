// Copies and reductions by all the threads of a block.
#pragma once

#include "device_kernels/arithmetic.cuh"
#include "wire/device_state.hpp"
#include "wire/encoding.hpp"

namespace shunt::cuda {

enum class Scale : std::uint8_t { none, by_factor, by_input_divisor, by_output_divisor };

/// `target = scale(source)`, combined with `operand` if there is one. A target may be one of the sources.
struct Move {
  std::byte* target;
  std::byte* second_target;  ///< Gets the same bytes, if not null.
  const std::byte* source;
  const std::byte* operand;
  std::size_t size;
  Scale scale;
  std::size_t position;  ///< In a block of the call's buffers, where there is an operand.
};

/// The arithmetic of one call.
struct Formula {
  Elements elements;
  ReduceOp op;
  std::uint64_t factor;
  double input_divisor;
  double output_divisor;
  wire::Encoding encoding;
  std::uint64_t call;
};

struct alignas(16) Vector {
  std::uint32_t a, b, c, d;
};

template <typename Word>
SHUNT_DEVICE Word load(const std::byte* place) {
  return *reinterpret_cast<const Word*>(place);
}

template <typename Word>
SHUNT_DEVICE void store(std::byte* place, Word value) {
  *reinterpret_cast<Word*>(place) = value;
}

SHUNT_DEVICE std::uint64_t load_element(const std::byte* place, std::uint32_t width) {
  if ((reinterpret_cast<std::uintptr_t>(place) & (width - 1)) == 0) {
    if (width == 8) return load<std::uint64_t>(place);
    if (width == 4) return load<std::uint32_t>(place);
    if (width == 2) return load<std::uint16_t>(place);
  }
  std::uint64_t bits = 0;
#pragma unroll 1
  for (std::uint32_t index = width; index-- > 0;) bits = bits << 8 | load<std::uint8_t>(place + index);
  return bits;
}

SHUNT_DEVICE void store_element(std::byte* place, std::uint32_t width, std::uint64_t bits) {
  if ((reinterpret_cast<std::uintptr_t>(place) & (width - 1)) == 0) {
    if (width == 8) return store(place, bits);
    if (width == 4) return store<std::uint32_t>(place, bits);
    if (width == 2) return store<std::uint16_t>(place, bits);
  }
#pragma unroll 1
  for (std::uint32_t index = 0; index < width; ++index) store<std::uint8_t>(place + index, bits >> 8 * index);
}

SHUNT_DEVICE std::uint64_t low_bytes(std::uint64_t bits, std::uint32_t width) {
  return bits & ~std::uint64_t{0} >> (64 - 8 * width);
}

SHUNT_DEVICE std::uint64_t evaluate(const Move& move, const Formula& formula, std::uint64_t source,
                                    std::uint64_t operand) {
  const Elements& elements = formula.elements;
  if (move.scale == Scale::by_factor) {
    source = elements.combine(ReduceOp::prod, source, formula.factor);
  } else if (move.scale != Scale::none) {
    source =
        elements.divide(source, move.scale == Scale::by_input_divisor ? formula.input_divisor : formula.output_divisor);
  }
  return low_bytes(move.operand != nullptr ? elements.combine(formula.op, source, operand) : source, elements.width);
}

/// For each thread. Loading them all at once makes a slice cost one trip to memory.
inline constexpr int kVectorsInASlice = wire::device::kSlice / wire::device::kMaxThreads / sizeof(Vector);

/// The kernels for 16 bytes. The first two serve nearly all traffic, and are small enough to unroll.
struct CopyVector {
  static constexpr int kUnroll = kVectorsInASlice;

  SHUNT_DEVICE Vector operator()(Vector source, Vector /*operand*/) const { return source; }
};

template <DataType kType>
struct SumVector {
  static constexpr int kUnroll = kVectorsInASlice;
  bool scales;
  bool adds;
  float factor;

  template <bool kMultiplies>
  static SHUNT_DEVICE float apply(float left, float right) {
    return kMultiplies ? product_of(left, right) : sum_of(left, right);
  }

  template <bool kMultiplies>
  SHUNT_DEVICE std::uint32_t apply_to_word(std::uint32_t left, std::uint32_t right) const {
    const float low = apply<kMultiplies>(widen(kType, left), kMultiplies ? factor : widen(kType, right));
    if (kType == DataType::float32) return bits_as<std::uint32_t>(low);
    const float high = apply<kMultiplies>(widen(kType, left >> 16), kMultiplies ? factor : widen(kType, right >> 16));
    return kType == DataType::float16 ? to_float16_pair(low, high) : to_bfloat16_pair(low, high);
  }

  template <bool kMultiplies>
  SHUNT_DEVICE Vector apply_to_vector(Vector left, Vector right) const {
    return {apply_to_word<kMultiplies>(left.a, right.a), apply_to_word<kMultiplies>(left.b, right.b),
            apply_to_word<kMultiplies>(left.c, right.c), apply_to_word<kMultiplies>(left.d, right.d)};
  }

  SHUNT_DEVICE Vector operator()(Vector source, Vector operand) const {
    if (scales) source = apply_to_vector<true>(source, source);
    return adds ? apply_to_vector<false>(source, operand) : source;
  }
};

struct AnyVector {
  static constexpr int kUnroll = 1;
  const Move& move;
  const Formula& formula;

  /// Moves the vector down by `width` bytes, and brings `bits` in at the top.
  static SHUNT_DEVICE void rotate(std::uint64_t& low, std::uint64_t& high, std::uint32_t width, std::uint64_t bits) {
    low = low >> 4 * width >> 4 * width | high << (64 - 8 * width);
    high = high >> 4 * width >> 4 * width | bits << (64 - 8 * width);
  }

  static SHUNT_DEVICE std::uint64_t join(std::uint32_t low, std::uint32_t high) {
    return std::uint64_t{high} << 32 | low;
  }

  SHUNT_DEVICE Vector operator()(Vector source, Vector operand) const {
    const std::uint32_t width = formula.elements.width;
    std::uint64_t low = join(source.a, source.b);
    std::uint64_t high = join(source.c, source.d);
    std::uint64_t operand_low = join(operand.a, operand.b);
    std::uint64_t operand_high = join(operand.c, operand.d);
#pragma unroll 1
    for (std::uint32_t done = 0; done < sizeof(Vector); done += width) {
      rotate(low, high, width, evaluate(move, formula, low_bytes(low, width), low_bytes(operand_low, width)));
      rotate(operand_low, operand_high, width, 0);
    }
    return {static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32), static_cast<std::uint32_t>(high),
            static_cast<std::uint32_t>(high >> 32)};
  }
};

/// A thread issues all the loads of a turn before it uses any, since memory is far away.
template <typename Kernel>
SHUNT_DEVICE void move_vectors(const Move& move, std::size_t size, const Kernel& kernel) {
  const std::size_t stride = thread_count() * sizeof(Vector);
#pragma unroll 1
  for (std::size_t first = thread_index() * sizeof(Vector); first < size; first += Kernel::kUnroll * stride) {
    Vector sources[Kernel::kUnroll]{};
    Vector operands[Kernel::kUnroll]{};
#pragma unroll
    for (int turn = 0; turn < Kernel::kUnroll; ++turn) {
      const std::size_t offset = first + turn * stride;
      if (offset >= size) break;
      sources[turn] = load<Vector>(move.source + offset);
      if (move.operand != nullptr) operands[turn] = load<Vector>(move.operand + offset);
    }
#pragma unroll
    for (int turn = 0; turn < Kernel::kUnroll; ++turn) {
      const std::size_t offset = first + turn * stride;
      if (offset >= size) break;
      const Vector result = kernel(sources[turn], operands[turn]);
      store(move.target + offset, result);
      if (move.second_target != nullptr) store(move.second_target + offset, result);
    }
  }
}

/// Dividing by a power of two is multiplying by its inverse.
template <DataType kType>
SHUNT_DEVICE void sum_vectors(const Move& move, const Formula& formula, std::size_t size) {
  const auto exponent = bits_as<std::uint32_t>(static_cast<float>(formula.input_divisor));
  const float factor =
      move.scale == Scale::by_factor ? widen(kType, formula.factor) : bits_as<float>((254U << 23) - exponent);
  move_vectors(move, size, SumVector<kType>{move.scale != Scale::none, move.operand != nullptr, factor});
}

SHUNT_DEVICE void reduce_vectors(const Move& move, const Formula& formula, std::size_t size) {
  const DataType type = formula.elements.type;
  const bool sums =
      (formula.op == ReduceOp::sum || formula.op >= ReduceOp::avg) && move.scale != Scale::by_output_divisor;
  if (sums && type == DataType::float32) return sum_vectors<DataType::float32>(move, formula, size);
  if (sums && type == DataType::bfloat16) return sum_vectors<DataType::bfloat16>(move, formula, size);
  if (sums && type == DataType::float16) return sum_vectors<DataType::float16>(move, formula, size);
  move_vectors(move, size, AnyVector{move, formula});
}

/// Returns how many bytes can move as whole, aligned vectors, and in `width` the widest word that fits the rest.
SHUNT_DEVICE std::size_t aligned_size(const Move& move, std::uint32_t& width) {
  const auto address = [](const std::byte* place) { return reinterpret_cast<std::uintptr_t>(place); };
  const auto bits = static_cast<std::uint32_t>(address(move.target) | address(move.second_target) |
                                               address(move.source) | address(move.operand));
  const std::uint32_t rest = bits | static_cast<std::uint32_t>(move.size) | 8;
  width = rest & -rest;
  return bits % sizeof(Vector) == 0 ? move.size / sizeof(Vector) * sizeof(Vector) : 0;
}

/// `formula` is null for a plain copy.
SHUNT_DEVICE void carry_out(const Move& move, const Formula* formula) {
  std::uint32_t width = 0;
  const std::size_t aligned = aligned_size(move, width);
  if (formula == nullptr) {
    move_vectors({move.target, move.second_target, move.source, nullptr, 0, Scale::none}, aligned, CopyVector{});
  } else {
    reduce_vectors(move, *formula, aligned);
    width = formula->elements.width;
  }
#pragma unroll 1
  for (std::size_t offset = aligned + thread_index() * width; offset < move.size; offset += thread_count() * width) {
    std::uint64_t bits = load_element(move.source + offset, width);
    if (formula != nullptr) {
      bits = evaluate(move, *formula, bits, move.operand != nullptr ? load_element(move.operand + offset, width) : 0);
    }
    store_element(move.target + offset, width, bits);
    if (move.second_target != nullptr) store_element(move.second_target + offset, width, bits);
  }
}

}  // namespace shunt::cuda
