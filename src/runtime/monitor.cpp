#include "runtime/monitor.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shunt::runtime {
namespace {

/// Beyond this many layouts, what was learnt of the others is forgotten.
constexpr std::size_t kMaxRebalancers = 32;

std::size_t bytes_received(const Operation& operation) {
  std::size_t count = 0;
  for (const Extent& block : operation.output_blocks) count += block.count;
  return count * size_of(operation.type);
}

}  // namespace

void Monitor::record(const exec::Call& call, const exec::Executor& executor, const EntryPointer& entry,
                     const adapt::Speeds* speeds, std::uint64_t bytes) {
  pending_ = true;
  entry_ = entry;
  speeds_.clear();
  if (speeds != nullptr) speeds_ = *speeds;
  const bool uneven = call.operation->collective == Collective::all_to_all_v;
  bytes_ = uneven ? wire::kTimedBytes : bytes;
  counts_ = !uneven || bytes_received(*call.operation) >= wire::kTimedBytes;
  timing_.lanes = static_cast<int>(entry->shares.size());
  timing_.finish = executor.finish_times();
  timing_.in_step = call.context_program == nullptr && !uneven;
  timing_.choked.clear();
  if (can_rebalance()) find_choked_paths(*call.program);
  // A root is on every path, and would always be the suspect.
  if (!timing_.in_step) timing_.choked.clear();
}

// A slow link starves the links after it, so they idle, while its own connection always has bytes under way.
void Monitor::find_choked_paths(const exec::BoundProgram& bound) {
  const auto [first, last] = std::minmax_element(timing_.finish.begin(), timing_.finish.begin() + timing_.lanes);
  const std::vector<std::uint32_t>& host_of = membership_.placement.host_of;
  for (std::size_t index = 0; index < bound.routes.size(); ++index) {
    const wire::Route& route = bound.program.routes[index];
    const Duration busy = bound.routes[index]->take_busy_time();
    if (route.lane == last - timing_.finish.begin() && *last > 3 * *first / 2 && busy > 2 * *last / 3) {
      timing_.choked.push_back({host_of[membership_.rank], host_of[route.peer]});
    }
  }
}

adapt::Rebalancer& Monitor::rebalancer() {
  if (rebalancers_.size() >= kMaxRebalancers && !rebalancers_.contains(entry_->layout)) rebalancers_.clear();
  return rebalancers_.try_emplace(entry_->layout, entry_->shares).first->second;
}

Duration Monitor::judge(const adapt::Measurement& measurement) {
  std::optional<adapt::Speeds> better;
  std::optional<Blame> blame;
  if (can_rebalance()) {
    better = rebalancer().observe(speeds_, bytes_, measurement);
    if (const auto& verdict = rebalancer().verdict()) blame = to_blame(*verdict);
  }
  board_.update([&](Status& status) {
    status.stall_seconds.resize(measurement.lanes);
    for (int lane = 0; lane < measurement.lanes; ++lane) status.stall_seconds[lane] = measurement.stall(lane);
    if (can_rebalance()) status.blame = blame;
  });
  if (!better) return {};
  const std::string reason = blame ? blame->text : "all lanes run at full speed again";
  const std::optional<int> rail = blame ? std::optional(blame->rail) : std::nullopt;
  if (std::exchange(blamed_rail_, rail) != rail) log_.warn(reason);
  if (!propose_) return {};
  if (membership_.rank == 0) propose_({reason, {.speeds = {{entry_->layout, *better}}}});
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(measurement.duration / 4));
}

Blame Monitor::to_blame(const adapt::Verdict& verdict) const {
  const std::vector<std::string>& hosts = membership_.host_names;
  const std::vector<std::uint32_t>& host_of = membership_.placement.host_of;
  Blame blame{.rail = static_cast<int>(entry_->rails[verdict.lane]), .speed = verdict.speed};
  std::string what = entry_->layout == adapt::kLanePerRail ? membership_.rail_names[blame.rail]
                                                           : fmt::format("lane {} of {}", verdict.lane, entry_->name());
  if (verdict.host) {
    blame.rank = static_cast<int>(std::ranges::find(host_of, *verdict.host) - host_of.begin());
    what = fmt::format("{} {}", hosts[*verdict.host], what);
  } else if (verdict.path) {
    what += fmt::format(" between {} and {}", hosts[verdict.path->to], hosts[verdict.path->from]);
  }
  blame.text = fmt::format("{} runs at {:.0f}%", what, 100 * verdict.speed);
  return blame;
}

}  // namespace shunt::runtime
