#include "offline/task_words.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "offline/demand.hpp"
#include "schedule/collective.hpp"
#include "terminal/words.hpp"

namespace shunt::cli {
namespace {

constexpr int kLastGpu = fabric::kMaxNodes - 1;

/// Numbers and ranges, where "0-24/8" is every eighth.
std::vector<std::uint32_t> parse_gpus(std::string_view list) {
  std::vector<std::uint32_t> gpus;
  for (const std::string& item : split(list, ",")) {
    const std::size_t slash = std::min(item.find('/'), item.size());
    const std::size_t dash = std::min(item.find('-'), slash);
    const int first = parse_count(item.substr(0, dash), 0, kLastGpu);
    const int last = dash < slash ? parse_count(item.substr(dash + 1, slash - dash - 1), 0, kLastGpu) : first;
    if (last < first) refuse("the range {} runs backwards", item);
    const int step = slash < item.size() ? parse_count(item.substr(slash + 1), 1, kLastGpu) : 1;
    for (int gpu = first; gpu <= last; gpu += step) gpus.push_back(gpu);
    check_limit(gpus.size(), fabric::kMaxNodes, "GPUs");
  }
  return gpus;
}

}  // namespace

void TaskWords::set(std::string_view name, const std::string& value) {
  if (name == "size") {
    size = parse_size(value);
  } else if (name == "root") {
    root = parse_count(value, 0);
  } else if (name == "gpus") {
    gpus = parse_gpus(value);
  } else if (name == "demand") {
    demand_path = value;
  } else {
    refuse("unknown detail '{}'; the choices are size, root, gpus and demand", name);
  }
}

void TaskWords::apply(schedule::Task& task) const {
  task.collective = collective.value_or(task.collective);
  if (size) task.bytes = static_cast<double>(*size);
  task.root = root.value_or(task.root);
  task.gpus = gpus.value_or(task.gpus);
  if (demand_path) task.demand = read_demand(*demand_path, task.gpus.size());
}

TaskWords parse_task(std::string_view text) {
  const std::vector<std::string> parts = split(text, ":");
  TaskWords words{parse_collective(parts.empty() ? "" : parts.front())};
  for (std::size_t index = 1; index < parts.size(); ++index) {
    const std::size_t equals = parts[index].find('=');
    if (equals == std::string::npos) refuse("expected NAME=VALUE after a colon, not '{}'", parts[index]);
    words.set(to_lower(parts[index].substr(0, equals)), parts[index].substr(equals + 1));
  }
  return words;
}

TaskWords with_defaults(TaskWords own, const TaskWords& shared) {
  if (!own.size) own.size = shared.size;
  if (!own.gpus) own.gpus = shared.gpus;
  if (!own.root && own.collective && schedule::is_rooted(*own.collective)) own.root = shared.root;
  if (!own.demand_path && own.collective == Collective::all_to_all) own.demand_path = shared.demand_path;
  return own;
}

}  // namespace shunt::cli
