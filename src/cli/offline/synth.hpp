#pragma once

#include <optional>
#include <string>
#include <vector>

#include "offline/task_words.hpp"

namespace shunt::cli {

struct SynthOptions {
  std::string fabric;
  std::vector<TaskWords> tasks;  ///< If empty, those of `start`.
  TaskWords shared;
  std::vector<std::string> outputs;  ///< None, or one for each task.
  std::vector<std::string> start;    ///< Likewise.
  std::string name;
  std::optional<double> gap;
  std::optional<double> budget_seconds;
  bool vt_per_rail = false;
  bool json = false;
};

/// `shunt synth`. Returns the exit status.
int synthesise(const SynthOptions& options);

}  // namespace shunt::cli
