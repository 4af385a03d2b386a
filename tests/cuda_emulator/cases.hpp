// What the tests and their kernels share.
#pragma once

#include <cstdint>

// CASE(PTX, result, a, b, c). The sources are in a, b and c, and their low parts in a32, a16 and so on. The result goes
// to d, d32 or d16.
#define INSTRUCTION_CASES(CASE)                                                                 \
  CASE("add.s32 d32, a32, b32", 1, 0xffffffff, 2, 0)                                            \
  CASE("add.s32 d32, a32, b32; shr.u32 d32, d32, 1", 1, 0xffffffff, 3, 0)                       \
  CASE("sub.s16 d16, a16, b16", 0xffff, 1, 2, 0)                                                \
  CASE("abs.s32 d32, a32", 5, -5, 0, 0)                                                         \
  CASE("mad.lo.s32 d32, a32, b32, c32", 0xfffffffe, -3, 4, 10)                                  \
  CASE("mul.wide.s32 d, a32, b32", -12, -3, 4, 0)                                               \
  CASE("mul.wide.u32 d, a32, b32", 0x3fffffff4, -3, 4, 0)                                       \
  CASE("mul.hi.u64 d, a, b", -2, -1, -1, 0)                                                     \
  CASE("mul.hi.s64 d, a, b", -1, -1, 7, 0)                                                      \
  CASE("div.s32 d32, a32, b32", 0xfffffffd, -7, 2, 0)                                           \
  CASE("div.u64 d, a, b", 0x7fffffffffffffff, -1, 2, 0)                                         \
  CASE("div.s64 d, a, b", 1ULL << 63, 1ULL << 63, -1, 0)                                        \
  CASE("rem.s32 d32, a32, b32", 0xffffffff, -7, 2, 0)                                           \
  CASE("min.s32 d32, a32, b32", 0xffffffff, -1, 1, 0)                                           \
  CASE("min.u32 d32, a32, b32", 1, -1, 1, 0)                                                    \
  CASE("shl.b64 d, a, b32", 0, 1, 64, 0)                                                        \
  CASE("shr.s32 d32, a32, b32", 0xffffffff, 0x80000000, 99, 0)                                  \
  CASE("shf.l.wrap.b32 d32, a32, b32, c32", 0x23456789, 0x9abcdef0, 0x12345678, 36)             \
  CASE("shf.r.clamp.b32 d32, a32, b32, c32", 0x12345678, 0x9abcdef0, 0x12345678, 36)            \
  CASE("bfe.u32 d32, a32, b32, c32", 0xbc, 0xabcd, 4, 8)                                        \
  CASE("bfe.s32 d32, a32, b32, c32", 0xfffffff8, 0x80000000, 28, 8)                             \
  CASE("bfi.b32 d32, a32, b32, c32, 8", 0x1ab1, 0xfab, 0x1111, 4)                               \
  CASE("prmt.b32 d32, a32, b32, c32", 0xff881155, 0x44332211, 0x88776655, 0xf704)               \
  CASE("popc.b32 d32, a32", 32, -1, 0, 0)                                                       \
  CASE("clz.b64 d32, a", 62, 2, 0, 0)                                                           \
  CASE("brev.b32 d32, a32", 0xc0000000, 3, 0, 0)                                                \
  CASE("mov.b64 d, {a32, b32}", 0x2ffffffff, -1, 2, 0)                                          \
  CASE("{ .reg .b32 a32; mov.b64 {a32, d32}, b; } add.s32 d32, d32, a32", 8, 1, 0x700000002, 0) \
  CASE("setp.lt.s16 p, a16, b16; selp.u32 d32, 7, 9, p", 7, 0x8000, 1, 0)                       \
  CASE("setp.hs.u32 p, a32, b32; not.pred p, p; @!p mov.u32 d32, 7", 7, -1, 1, 0)               \
  CASE("setp.ne.f32 p, a32, a32; selp.u32 d32, 7, 9, p", 9, 0x7fc00000, 0, 0)                   \
  CASE("setp.neu.f32 p, a32, a32; selp.u32 d32, 7, 9, p", 7, 0x7fc00000, 0, 0)                  \
  CASE("add.rn.f32 d32, a32, b32", 0x3f800002, 0x3f800001, 0x33800000, 0)                       \
  CASE("mul.rn.f32 d32, a32, b32", 0x7fffffff, 0x7f800000, 0, 0)                                \
  CASE("div.rn.f64 d, a, 0d4008000000000000", 0x3fd5555555555555, 0x3ff0000000000000, 0, 0)     \
  CASE("fma.rn.f32 d32, a32, a32, c32", 0x28800000, 0x3f800001, 0, 0xbf800002)                  \
  CASE("min.f32 d32, a32, b32", 0x80000000, 0, 0x80000000, 0)                                   \
  CASE("max.f32 d32, a32, b32", 0, 0, 0x80000000, 0)                                            \
  CASE("max.f32 d32, a32, b32", 0xbf800000, 0x7fc00000, 0xbf800000, 0)                          \
  CASE("min.f32 d32, a32, a32", 0x7fffffff, 0xffc00000, 0, 0)                                   \
  CASE("cvt.s32.s8 d32, a16", 0xffffff80, 0x180, 0, 0)                                          \
  CASE("cvt.rzi.s32.f32 d32, a32", 0xfffffffe, 0xc0300000, 0, 0)                                \
  CASE("cvt.rzi.u32.f32 d32, a32", 0xffffffff, 0x7f800000, 0, 0)                                \
  CASE("cvt.rn.f32.u64 d32, a", 0x5f000001, 0x8000008000000001, 0, 0)                           \
  CASE("cvt.rn.f16x2.f32 d32, a32, b32", 0x3c007fff, 0x3f800000, 0xffc00000, 0)                 \
  CASE("cvt.rn.bf16x2.f32 d32, a32, b32", 0x7fff4000, 0x7f800001, 0x40000000, 0)

/// How a litmus test departs from correct message passing.
enum class Flaw : int { none, no_acquire, no_release, no_sender_barrier, no_receiver_barrier };

/// In each round the sender writes fresh words and raises `sent`. The receiver checks them and raises `received`.
struct Litmus {
  static constexpr unsigned kThreads = 128;
  static constexpr unsigned kRounds = 32;

  std::uint32_t sent;
  std::uint32_t received;
  std::uint32_t wrong;
  alignas(64) std::uint32_t words[kRounds][kThreads];
};

struct LitmusRole {
  Flaw flaw;
  bool system_scope;
  unsigned sending_block;  ///< Every other block receives.
};

struct Table {
  std::uint32_t values[1000];
};
