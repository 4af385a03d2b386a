#include "base/copy.hpp"

#include <unistd.h>
#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace shunt {
namespace {

constexpr std::size_t kLineBytes = 64;

}  // namespace

// glibc copies with `rep movsb`, which on AMD's Zen 3 is seven times slower if the target lies a few bytes further into
// its page than the source. Blocks of an odd size, gathered into an aligned buffer, do just that.
void copy_bytes(std::byte* target, const std::byte* source, std::size_t size) {
  constexpr std::size_t kPage = 4096;
  const std::size_t skew =
      (reinterpret_cast<std::uintptr_t>(target) - reinterpret_cast<std::uintptr_t>(source)) % kPage;
  std::size_t done = 0;
  if (skew != 0 && skew < kLineBytes) {
    for (; done + kLineBytes <= size; done += kLineBytes) std::memcpy(target + done, source + done, kLineBytes);
  }
  std::memcpy(target + done, source + done, size - done);
}

void stream_bytes(std::byte* target, const std::byte* source, std::size_t size) {
  std::size_t done = 0;
#if defined(__SSE2__)
  done = std::min(-reinterpret_cast<std::uintptr_t>(target) % kLineBytes, size);
  if (done > 0) std::memcpy(target, source, done);
  for (; done + kLineBytes <= size; done += kLineBytes) {
    auto* to = reinterpret_cast<__m128i*>(target + done);
    const auto* from = reinterpret_cast<const __m128i*>(source + done);
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) _mm_stream_si128(to + part, _mm_loadu_si128(from + part));
  }
#endif
  if (done < size) std::memcpy(target + done, source + done, size - done);
}

void finish_streaming() {
#if defined(__SSE2__)
  _mm_sfence();
#endif
}

void wait_for_stores() {
#if defined(__SSE2__)
  _mm_mfence();
#endif
}

std::size_t cache_of_a_rank() {
  constexpr long kUsualCache = 32 << 20;
  static const long cache = std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), kUsualCache);
  return cache / 2;
}

}  // namespace shunt
