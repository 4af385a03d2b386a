#include "schedule/task.hpp"

#include <algorithm>
#include <numeric>

#include "base/fail.hpp"
#include "schedule/collective.hpp"

namespace shunt::schedule {
namespace {

constexpr double kLargestAmount = 1e18;

void check_demand(const Task& task) {
  const std::size_t ranks = task.gpus.size();
  if (task.collective != Collective::all_to_all) refuse("only an all_to_all takes a demand matrix");
  if (task.demand.size() != ranks * ranks) {
    refuse("the demand matrix has {} entries, but {} ranks need {} x {}", task.demand.size(), ranks, ranks, ranks);
  }
  bool leaves_a_rank = false;
  for (std::size_t index = 0; index < task.demand.size(); ++index) {
    const double amount = task.demand[index];
    if (amount != 0 && !(amount >= 1 / kLargestAmount && amount <= kLargestAmount)) {
      refuse("a demand must be 0, or from {} to {}, not {}", 1 / kLargestAmount, kLargestAmount, amount);
    }
    leaves_a_rank = leaves_a_rank || (amount > 0 && index / ranks != index % ranks);
  }
  if (!leaves_a_rank) refuse("under the demand matrix no rank sends anything to another");
}

}  // namespace

void check_task(const Task& task, const fabric::Fabric& fabric) {
  if (!has_schedules(task.collective) || task.collective == Collective::gather ||
      task.collective == Collective::scatter) {
    fail(ErrorCode::unsupported,
         "synthesis of {} is unsupported; it takes all_gather, reduce_scatter, all_reduce, all_to_all, broadcast and "
         "reduce",
         name_of(task.collective));
  }
  if (task.gpus.size() < 2) refuse("synthesis needs at least two GPUs");
  if (task.gpus.size() > kMaxTaskRanks)
    refuse("synthesis takes at most {} GPUs, not {}", kMaxTaskRanks, task.gpus.size());
  std::vector<bool> seen(fabric.gpus().size());
  for (const std::uint32_t gpu : task.gpus) {
    if (gpu >= seen.size()) refuse("there is no GPU {}: the fabric has GPUs 0 to {}", gpu, seen.size() - 1);
    if (seen[gpu]) refuse("GPU {} is listed twice", gpu);
    seen[gpu] = true;
  }
  if (task.root >= task.gpus.size())
    refuse("the root is {}, but the ranks are 0 to {}", task.root, task.gpus.size() - 1);
  if (task.root != 0 && !is_rooted(task.collective)) refuse("{} has no root", name_of(task.collective));
  if (!(task.bytes >= 1 && task.bytes <= kLargestAmount)) refuse("a size must be from 1 to {} bytes", kLargestAmount);
  if (!task.demand.empty()) check_demand(task);
}

BlockSizes::BlockSizes(const Task& task) : ranks_(task.gpus.size()), demand_(task.demand), scale_(task.bytes) {
  const auto ranks = static_cast<double>(ranks_);
  if (!demand_.empty()) {
    scale_ *= ranks / std::accumulate(demand_.begin(), demand_.end(), 0.0);
  } else if (keyed_by_source(task.collective) || keyed_by_destination(task.collective)) {
    scale_ /= ranks;
  }
}

}  // namespace shunt::schedule
