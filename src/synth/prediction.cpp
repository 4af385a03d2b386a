#include "synth/prediction.hpp"

#include <algorithm>
#include <cmath>

#include "schedule/cost.hpp"
#include "schedule/loads.hpp"
#include "schedule/task.hpp"

namespace shunt::synth {

// The links' time for all of them, and the most that any one needs beyond its own links' time.
double predict_nanoseconds(std::span<const schedule::Model> schedules, const fabric::Fabric& fabric) {
  std::vector<double> all_loads(fabric.links().size());
  double overhead = 0;
  for (const schedule::Model& model : schedules) {
    schedule::Task task = schedule::task_of(model);
    task.demand.clear();
    const auto mean_block = static_cast<std::uint64_t>(std::ceil(schedule::BlockSizes(task).bytes(0, 0)));
    const auto alone = static_cast<double>(
        schedule::estimate_cost(model, fabric, schedule::kThoroughCostBudget).nanoseconds(mean_block));
    if (schedules.size() == 1) return alone;
    std::vector<double> loads(all_loads.size());
    schedule::add_loads(model, fabric, loads);
    overhead = std::max(overhead, alone - schedule::find_bottleneck(fabric, loads).nanoseconds);
    for (std::size_t link = 0; link < loads.size(); ++link) all_loads[link] += loads[link];
  }
  return schedule::find_bottleneck(fabric, all_loads).nanoseconds + overhead;
}

}  // namespace shunt::synth
