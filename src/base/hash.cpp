#include "base/hash.hpp"

#include <sys/random.h>
#include <xxhash.h>

#include "base/fail.hpp"

namespace shunt {

std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t hash_combine(std::uint64_t hash, std::uint64_t value) {
  return XXH3_64bits_withSeed(&value, sizeof value, hash);
}

void fill_random(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t got = getrandom(bytes.data(), bytes.size(), 0);
    if (got < 0 && errno != EINTR) fail_system("get random bytes");
    if (got > 0) bytes = bytes.subspan(got);
  }
}

}  // namespace shunt
