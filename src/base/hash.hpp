#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace shunt {

/// The same on every machine and in every release.
std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed = 0);
/// Folds `value` into `hash`; the order of values matters.
std::uint64_t hash_combine(std::uint64_t hash, std::uint64_t value);

/// Fills `bytes` from the kernel's random source.
void fill_random(std::span<std::byte> bytes);

}  // namespace shunt
