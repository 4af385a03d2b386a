#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "shunt/types.hpp"

namespace shunt {

/// Holds when the least or the greatest value that the ranks gave an attribute lies in [at_least, at_most].
/// It does not hold while no rank has set the attribute.
struct Condition {
  enum class Over : std::uint8_t { max, min };

  std::string attribute;
  Over over = Over::max;
  double at_least = -std::numeric_limits<double>::infinity();
  double at_most = std::numeric_limits<double>::infinity();

  bool operator==(const Condition&) const = default;
};

/// Runs `schedule` for calls of `collective` that meet every condition and whose larger buffer has a size in
/// [min_bytes, max_bytes].
struct Rule {
  Collective collective = Collective::all_reduce;
  std::string schedule;  ///< An admitted schedule's name, or a built-in algorithm.
  std::vector<Condition> when;
  std::uint64_t min_bytes = 0;
  std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max();

  bool operator==(const Rule&) const = default;
};

}  // namespace shunt
