#include "synth/problem.hpp"

#include "base/fail.hpp"
#include "schedule/task.hpp"

namespace shunt::synth {

Problem::Problem(fabric::Fabric shared_fabric, std::vector<schedule::Task> all_tasks)
    : fabric(std::move(shared_fabric)), tasks(std::move(all_tasks)) {
  if (tasks.empty() || tasks.size() > schedule::kMaxTasks) {
    refuse("synthesis takes 1 to {} collectives", schedule::kMaxTasks);
  }
  for (const schedule::Task& task : tasks) {
    schedule::check_task(task, fabric);
    const auto add_graphs = [&] { graphs.emplace_back(fabric, task); };
    if (task.gpus.size() == fabric.gpus().size()) {
      add_graphs();
    } else {
      located([] { return "GPUs that take no part do not relay, and without them"; }, add_graphs);
    }
  }
}

std::vector<schedule::Cheapest> Bound::try_prices(const Problem& problem, std::vector<double> candidate) {
  if (const double income = schedule::income(problem.fabric, candidate); income > 0) {
    for (double& price : candidate) price /= income;
  }
  std::vector<schedule::Cheapest> cheapest;
  double cost = 0;
  for (std::size_t task = 0; task < problem.tasks.size(); ++task) {
    cost += cheapest.emplace_back(problem.tasks[task], problem.graphs[task], candidate).cost;
  }
  if (cost > nanoseconds) *this = {std::move(candidate), cost};
  return cheapest;
}

}  // namespace shunt::synth
