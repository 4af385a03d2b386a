// The instructions that touch only registers.
#include "machine.hpp"

namespace emulator {
namespace {

__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

/// One lane's sources, under the names that the PTX manual gives them.
struct Inputs {
  Type type;
  Type source_type;
  unsigned variant;
  Word a, b, c, d;

  [[nodiscard]] double real(Word bits) const { return to_double(type.kind, bits); }
  [[nodiscard]] Word rounded(double value) const { return from_double(type.kind, value); }
  [[nodiscard]] Wide exact(Word bits) const {
    return type.is_signed() ? Wide{static_cast<std::int64_t>(type.extend(bits))} : Wide{type.extend(bits)};
  }
};

template <Word (*kOperation)(const Inputs&)>
void on_lanes(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Type type = instruction.type;
  const Type source_type = instruction.source_type;
  const unsigned variant = instruction.variant;
  Word* result = warp.result(instruction.operands[0]);
  const Word* a = warp.source(instruction.operands[1]);
  const Word* b = warp.source(instruction.operands[2]);
  const Word* c = warp.source(instruction.operands[3]);
  const Word* d = warp.source(instruction.operands[4]);
  for (const unsigned lane : EachLane{lanes}) {
    result[lane] = kOperation({type, source_type, variant, a[lane], b[lane], c[lane], d[lane]});
  }
}

Word copy(const Inputs& in) { return in.a; }
Word select(const Inputs& in) { return (in.c & 1) != 0 ? in.a : in.b; }
Word add(const Inputs& in) { return in.a + in.b; }
Word subtract(const Inputs& in) { return in.a - in.b; }
Word negate(const Inputs& in) { return -in.a; }
Word absolute(const Inputs& in) { return (in.a & in.type.sign()) != 0 ? -in.a : in.a; }
Word minimum(const Inputs& in) { return in.type.rank(in.a) < in.type.rank(in.b) ? in.a : in.b; }
Word maximum(const Inputs& in) { return in.type.rank(in.a) > in.type.rank(in.b) ? in.a : in.b; }

// For `mul`, the absent c is zero.
Word multiply_low(const Inputs& in) { return in.a * in.b + in.c; }
Word multiply_wide(const Inputs& in) { return in.type.extend(in.a) * in.type.extend(in.b) + in.c; }
Word multiply_high(const Inputs& in) {
  return static_cast<Word>(static_cast<UnsignedWide>(in.exact(in.a)) * in.exact(in.b) >> in.type.bits) + in.c;
}

Word divide(const Inputs& in) { return in.exact(in.b) == 0 ? ~Word{0} : in.exact(in.a) / in.exact(in.b); }
Word remainder(const Inputs& in) { return in.exact(in.b) == 0 ? ~Word{0} : in.exact(in.a) % in.exact(in.b); }

Word bit_and(const Inputs& in) { return in.a & in.b; }
Word bit_or(const Inputs& in) { return in.a | in.b; }
Word bit_xor(const Inputs& in) { return in.a ^ in.b; }
Word bit_not(const Inputs& in) { return ~in.a; }
Word count_ones(const Inputs& in) { return std::popcount(in.a & in.type.mask()); }
Word count_leading_zeros(const Inputs& in) { return in.type.bits - std::bit_width(in.a & in.type.mask()); }

Word reverse_bits(const Inputs& in) {
  Word reversed = 0;
  for (unsigned bit = 0; bit < in.type.bits; ++bit) reversed = reversed << 1 | (in.a >> bit & 1);
  return reversed;
}

Word shift_left(const Inputs& in) { return static_cast<std::uint32_t>(in.b) < 64 ? in.a << (in.b & 63) : 0; }

Word shift_right(const Inputs& in) {
  const Word fill = (in.a & in.type.sign()) != 0 ? ~Word{0} : 0;
  return static_cast<std::uint32_t>(in.b) < 64 ? ((in.type.extend(in.a) ^ fill) >> (in.b & 63)) ^ fill : fill;
}

Word joined(const Inputs& in) { return in.b << 32 | static_cast<std::uint32_t>(in.a); }

constexpr unsigned kFunnelLeft = 1, kFunnelClamps = 2;

Word funnel_shift(const Inputs& in) {
  const unsigned amount = (in.variant & kFunnelClamps) != 0 ? std::min<std::uint32_t>(in.c, 32) : in.c & 31;
  return (in.variant & kFunnelLeft) != 0 ? joined(in) << amount >> 32 : joined(in) >> amount;
}

Word permute(const Inputs& in) {
  Word result = 0;
  for (unsigned index = 0; index < 4; ++index) {
    const Word selector = in.c >> 4 * index;
    const Word byte = joined(in) >> 8 * (selector & 7) & 0xff;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * index;
  }
  return result;
}

Word extract_field(const Inputs& in) {
  const unsigned length = in.c & 0xff;
  if (length == 0) return 0;
  const Word shifted = shift_right({.type = in.type, .a = in.a, .b = in.b & 0xff});
  return Type{in.type.kind, static_cast<std::uint8_t>(std::min(length, 64U))}.extend(shifted);
}

Word insert_field(const Inputs& in) {
  const unsigned position = in.c & 0xff;
  if (position >= 64) return in.b;
  const Word field = low_bits(in.d & 0xff) << position;
  return (in.b & ~field) | (in.a << position & field);
}

Word pack_two(const Inputs& in) { return (in.a & low_bits(in.type.bits / 2)) | in.b << in.type.bits / 2; }

Word pack_four(const Inputs& in) {
  const unsigned bits = in.type.bits / 4;
  const Word mask = low_bits(bits);
  return (in.a & mask) | (in.b & mask) << bits | (in.c & mask) << 2 * bits | in.d << 3 * bits;
}

void unpack(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const unsigned parts = instruction.results;
  const Word* whole = warp.source(instruction.operands[parts]);
  for (unsigned part = 0; part < parts; ++part) {
    Word* result = warp.result(instruction.operands[part]);
    const unsigned shift = instruction.type.bits / parts * part;
    for (const unsigned lane : EachLane{lanes}) result[lane] = whole[lane] >> shift;
  }
}

Word add_reals(const Inputs& in) { return in.rounded(in.real(in.a) + in.real(in.b)); }
Word subtract_reals(const Inputs& in) { return in.rounded(in.real(in.a) - in.real(in.b)); }
Word multiply_reals(const Inputs& in) { return in.rounded(in.real(in.a) * in.real(in.b)); }
Word divide_reals(const Inputs& in) { return in.rounded(in.real(in.a) / in.real(in.b)); }
Word reciprocal(const Inputs& in) { return in.rounded(1 / in.real(in.a)); }
Word negate_real(const Inputs& in) { return in.a ^ in.type.top_bit(); }
Word absolute_real(const Inputs& in) { return in.a & ~in.type.top_bit(); }

Word fuse(const Inputs& in) {
  const double a = in.real(in.a), b = in.real(in.b), c = in.real(in.c);
  if (in.type.kind != Kind::f32) return in.rounded(__builtin_fma(a, b, c));
  return in.rounded(__builtin_fmaf(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)));
}

/// A NaN loses, and -0 is less than +0.
template <bool kGreater>
Word extreme_real(const Inputs& in) {
  const double a = in.real(in.a), b = in.real(in.b);
  if (a != a || b != b) return in.rounded(a != a ? b : a);
  const bool a_is_less = a == b ? (in.a & in.type.top_bit()) != 0 : a < b;
  return a_is_less != kGreater ? in.a : in.b;
}

// A comparison's variant is the set of outcomes that make it true.
constexpr unsigned kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8;

Word compare(const Inputs& in) {
  const Word a = in.type.rank(in.a), b = in.type.rank(in.b);
  return in.variant >> (unsigned{a >= b} + unsigned{a > b});
}

Word compare_reals(const Inputs& in) {
  const double a = in.real(in.a), b = in.real(in.b);
  return Word{(in.variant & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered)) != 0};
}

enum Rounding : std::uint8_t { kKeepFraction, kToNearest, kTowardZero, kDown, kUp };

double source_real(const Inputs& in) {
  const double value = to_double(in.source_type.kind, in.a);
  if (in.variant == kKeepFraction) return value;
  if (in.variant == kToNearest) return __builtin_nearbyint(value);
  if (in.variant == kTowardZero) return __builtin_trunc(value);
  return in.variant == kDown ? __builtin_floor(value) : __builtin_ceil(value);
}

Word integer_to_integer(const Inputs& in) { return in.type.extend(in.source_type.extend(in.a)); }
Word real_to_real(const Inputs& in) { return in.rounded(source_real(in)); }
Word reals_to_pair(const Inputs& in) {
  return in.rounded(to_double(Kind::f32, in.a)) << 16 | in.rounded(to_double(Kind::f32, in.b));
}

Word integer_to_real(const Inputs& in) {
  const bool negative = (in.a & in.source_type.sign()) != 0;
  Word magnitude = negative ? -in.source_type.extend(in.a) : in.source_type.extend(in.a);
  // Folding the bits that a double cannot hold into one keeps the second rounding right.
  if (in.type.kind != Kind::f64 && magnitude >> 53 != 0 && (magnitude & 0x7ff) != 0) {
    magnitude = (magnitude & ~Word{0x7ff}) | 0x800;
  }
  return in.rounded(negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude));
}

Word real_to_integer(const Inputs& in) {
  const double value = source_real(in);
  if (value != value) return in.type.bits == 64 || in.source_type.bits == 64 ? in.type.extend(in.type.top_bit()) : 0;
  const Word highest = in.type.mask() ^ in.type.sign();
  if (value >= static_cast<double>(highest)) return highest;
  if (value <= -static_cast<double>(in.type.sign())) return -in.type.sign();
  return value < 0 ? -static_cast<Word>(-value) : static_cast<Word>(value);
}

struct Form {
  std::string_view name;
  unsigned sources;
  Handler on_integers;
  Handler on_reals = nullptr;
  std::string_view integer_modifier;
};

constexpr Form kForms[] = {
    {"mov", 1, on_lanes<copy>, on_lanes<copy>},
    {"mov", 2, on_lanes<pack_two>},
    {"mov", 4, on_lanes<pack_four>},
    {"cvta", 1, on_lanes<copy>},
    {"selp", 3, on_lanes<select>, on_lanes<select>},
    {"setp", 2, on_lanes<compare>, on_lanes<compare_reals>},
    {"add", 2, on_lanes<add>, on_lanes<add_reals>},
    {"sub", 2, on_lanes<subtract>, on_lanes<subtract_reals>},
    {"neg", 1, on_lanes<negate>, on_lanes<negate_real>},
    {"abs", 1, on_lanes<absolute>, on_lanes<absolute_real>},
    {"min", 2, on_lanes<minimum>, on_lanes<extreme_real<false>>},
    {"max", 2, on_lanes<maximum>, on_lanes<extreme_real<true>>},
    {"mul", 2, on_lanes<multiply_low>, on_lanes<multiply_reals>, "lo"},
    {"mul", 2, on_lanes<multiply_high>, nullptr, "hi"},
    {"mul", 2, on_lanes<multiply_wide>, nullptr, "wide"},
    {"mad", 3, on_lanes<multiply_low>, nullptr, "lo"},
    {"mad", 3, on_lanes<multiply_high>, nullptr, "hi"},
    {"mad", 3, on_lanes<multiply_wide>, nullptr, "wide"},
    {"fma", 3, nullptr, on_lanes<fuse>},
    {"div", 2, on_lanes<divide>, on_lanes<divide_reals>},
    {"rem", 2, on_lanes<remainder>},
    {"rcp", 1, nullptr, on_lanes<reciprocal>},
    {"and", 2, on_lanes<bit_and>},
    {"or", 2, on_lanes<bit_or>},
    {"xor", 2, on_lanes<bit_xor>},
    {"not", 1, on_lanes<bit_not>},
    {"popc", 1, on_lanes<count_ones>},
    {"clz", 1, on_lanes<count_leading_zeros>},
    {"brev", 1, on_lanes<reverse_bits>},
    {"shl", 2, on_lanes<shift_left>},
    {"shr", 2, on_lanes<shift_right>},
    {"shf", 3, on_lanes<funnel_shift>},
    {"prmt", 3, on_lanes<permute>},
    {"bfe", 3, on_lanes<extract_field>},
    {"bfi", 4, on_lanes<insert_field>},
};

/// Each name's place in the list, counted from 1, is its set of outcomes.
unsigned take_comparison(Opcode& opcode) {
  const int index =
      opcode.take_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  if (index >= 0) return index + 1;
  constexpr unsigned kUnsigned[] = {0, kLess, kLess | kEqual, kGreater, kGreater | kEqual};
  return kUnsigned[opcode.take_one_of({"lo", "ls", "hi", "hs"}) + 1];
}

void take_modifiers(Opcode& opcode, Instruction& instruction) {
  if (instruction.type.is_float()) opcode.take("rn");
  if (opcode.name() == "setp") instruction.variant = take_comparison(opcode);
  if (opcode.name() == "shf") {
    instruction.variant = (opcode.take_one_of({"l", "r"}) == 0 ? kFunnelLeft : 0) |
                          (opcode.take_one_of({"clamp", "wrap"}) == 0 ? kFunnelClamps : 0);
  }
  if (opcode.name() == "cvta") {
    opcode.take("to");
    opcode.take_one_of({"global", "shared", "local", "const", "param"});
  }
}

Handler conversion(Opcode& opcode, Instruction& instruction) {
  opcode.take("rn");
  if (const int pair = opcode.take_one_of({"f16x2", "bf16x2"}); pair >= 0) {
    instruction.type = {pair == 0 ? Kind::f16 : Kind::bf16, 16};
    return opcode.take("f32") && instruction.count == 3 ? on_lanes<reals_to_pair> : nullptr;
  }
  instruction.variant = opcode.take_one_of({"rni", "rzi", "rmi", "rpi"}) + 1;
  instruction.type = opcode.take_type();
  instruction.source_type = opcode.take_type();
  if (instruction.source_type.kind == Kind::none || instruction.count != 2) return nullptr;
  if (instruction.type.is_float()) {
    return instruction.source_type.is_float() ? on_lanes<real_to_real> : on_lanes<integer_to_real>;
  }
  return instruction.source_type.is_float() ? on_lanes<real_to_integer> : on_lanes<integer_to_integer>;
}

Handler operation(Opcode& opcode, Instruction& instruction) {
  instruction.type = opcode.take_type();
  if (instruction.type.kind == Kind::none) return nullptr;
  if (instruction.results > 1)
    return opcode.name() == "mov" && instruction.count == instruction.results + 1 ? unpack : nullptr;
  take_modifiers(opcode, instruction);
  for (const Form& form : kForms) {
    if (form.name != opcode.name() || form.sources + 1 != instruction.count) continue;
    if (instruction.type.is_float()) return form.on_reals;
    if (form.integer_modifier.empty() || opcode.take(form.integer_modifier)) return form.on_integers;
  }
  return nullptr;
}

}  // namespace

bool decode_arithmetic(Opcode& opcode, Instruction& instruction) {
  instruction.handler = opcode.name() == "cvt" ? conversion(opcode, instruction) : operation(opcode, instruction);
  return instruction.handler != nullptr && instruction.results > 0 && instruction.operands[0] < kConstant;
}

}  // namespace emulator
