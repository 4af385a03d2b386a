#pragma once

#include <string>
#include <vector>

#include "shunt/schedule.hpp"

namespace shunt::cli {

struct VerifyOptions {
  std::vector<std::string> paths;
  std::string builtin;  ///< An algorithm to make a schedule with, in place of reading files.
  Collective collective = Collective::all_reduce;
  Shape shape;
  std::string output;   ///< Where to write the one schedule.
  std::string fabric;   ///< To rate the schedules on, in place of their certificates'.
  std::string drawing;  ///< Where to draw it.
  bool json = false;
};

/// `shunt verify`. Returns the exit status, which is 0 only if every schedule is correct.
int verify(const VerifyOptions& options);

}  // namespace shunt::cli
