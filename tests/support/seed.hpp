#pragma once

#include <cstdint>
#include <cstdlib>
#include <iostream>

namespace shunt::testing {

/// The seed of every random choice in a test program: TEST_SEED, or a fixed default. Printed on first use.
inline std::uint64_t test_seed() {
  static const std::uint64_t seed = [] {
    const char* text = std::getenv("TEST_SEED");
    const std::uint64_t value = text != nullptr ? std::strtoull(text, nullptr, 10) : 1;
    std::cout << "TEST_SEED=" << value << std::endl;
    return value;
  }();
  return seed;
}

}  // namespace shunt::testing
