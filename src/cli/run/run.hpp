#pragma once

#include <string>
#include <vector>

namespace shunt::cli {

struct RunOptions {
  int ranks = 1;
  std::vector<std::string> command;
};

/// `shunt run`. Returns the status of the first rank that failed, as a shell would report it, or 0.
/// Call it while the process has one thread.
int run_ranks(const RunOptions& options);

}  // namespace shunt::cli
