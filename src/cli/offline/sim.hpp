#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shunt/types.hpp"

namespace shunt::cli {

struct SimOptions {
  std::string fabric;
  std::vector<std::string> schedules;
  std::vector<std::string> builtins;  ///< Algorithms to make schedules with, which come after the files.
  Collective collective = Collective::all_reduce;
  std::uint64_t bytes = std::uint64_t{64} << 20;
  std::vector<std::string> faults;
  bool in_turn = false;
  double tolerance = 0.02;
  int links = 5;  ///< How many of the busiest to list.
  bool json = false;
};

/// `shunt sim`. Returns the exit status.
int simulate(const SimOptions& options);

}  // namespace shunt::cli
