// A collective and its details, as the command line gives them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schedule/certificate.hpp"

namespace shunt::cli {

struct TaskWords {
  std::optional<Collective> collective;
  std::optional<std::uint64_t> size;
  std::optional<std::uint32_t> root;
  std::optional<std::vector<std::uint32_t>> gpus;
  std::optional<std::string> demand_path;

  /// Sets the detail named size, root, gpus or demand.
  void set(std::string_view name, const std::string& value);
  /// Changes `task` by what is given here.
  void apply(schedule::Task& task) const;
};

/// Such as "all_gather" or "broadcast:size=64M:root=2:gpus=0-7,16".
TaskWords parse_task(std::string_view text);

/// Takes from `shared` each detail that `own` lacks and can use.
TaskWords with_defaults(TaskWords own, const TaskWords& shared);

}  // namespace shunt::cli
