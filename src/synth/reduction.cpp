#include "synth/reduction.hpp"

#include <algorithm>
#include <map>

#include "base/hash.hpp"
#include "schedule/collective.hpp"
#include "schedule/task.hpp"

namespace shunt::synth {
namespace {

/// The first rank of each class, and the class's size.
std::map<std::uint32_t, std::uint32_t> representatives(const schedule::Task& task, const fabric::Colours& gpus) {
  std::map<std::uint64_t, std::uint32_t> firsts;
  std::map<std::uint32_t, std::uint32_t> sizes;
  for (std::uint32_t rank = 0; rank < task.gpus.size(); ++rank) {
    ++sizes[firsts.try_emplace(gpus[task.gpus[rank]], rank).first->second];
  }
  return sizes;
}

}  // namespace

bool has_block_for_each_rank(const schedule::Task& task) {
  return schedule::keyed_by_source(task.collective) || schedule::keyed_by_destination(task.collective);
}

Reduction::Reduction(const Problem& problem, const fabric::Colours& gpus, const fabric::Colours& links)
    : row_of(fabric::number_colours(links)), rates(std::ranges::max(row_of) + 1) {
  for (std::size_t link = 0; link < row_of.size(); ++link)
    rates[row_of[link]] += problem.fabric.links()[link].gbytes_per_s;
  for (std::uint32_t index = 0; index < problem.tasks.size(); ++index) {
    const schedule::Task& task = problem.tasks[index];
    const schedule::BlockSizes blocks(task);
    if (!has_block_for_each_rank(task)) {
      commodities.push_back({index, task.root, 0, task.bytes});
      continue;
    }
    const bool has_paths = task.collective == Collective::all_to_all;
    for (const auto& [root, size] : representatives(task, gpus)) {
      for (std::uint32_t target = 0; target < (has_paths ? task.gpus.size() : 1); ++target) {
        if (!has_paths || target != root)
          commodities.push_back({index, root, target, size * blocks.bytes(root, target)});
      }
    }
  }
}

fabric::Colours colour_by_role(const Problem& problem) {
  fabric::Colours colours(problem.fabric.nodes().size());
  for (const std::uint32_t node : problem.fabric.gpus()) colours[node] = 1;
  for (std::uint32_t index = 0; index < problem.tasks.size(); ++index) {
    const schedule::Task& task = problem.tasks[index];
    for (std::uint32_t rank = 0; rank < task.gpus.size(); ++rank) {
      const bool is_special = !task.demand.empty() || (schedule::is_rooted(task.collective) && rank == task.root);
      std::uint64_t& colour = colours[problem.fabric.gpus()[task.gpus[rank]]];
      colour = hash_combine(hash_combine(colour, index), is_special ? rank + 1 : 0);
    }
  }
  return colours;
}

}  // namespace shunt::synth
