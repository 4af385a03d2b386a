#include "schedule/loads.hpp"

#include <numeric>

#include "schedule/layout.hpp"
#include "schedule/lower.hpp"
#include "schedule/routing.hpp"
#include "schedule/task.hpp"

namespace shunt::schedule {

Task task_of(const Model& model) {
  if (model.certificate) return model.certificate->tasks[model.certificate->task];
  Task task{.collective = model.collective, .gpus = std::vector<std::uint32_t>(model.ranks)};
  std::iota(task.gpus.begin(), task.gpus.end(), 0);
  return task;
}

void add_loads(const Model& model, const fabric::Fabric& fabric, std::span<double> loads) {
  const Task task = task_of(model);
  const BlockSizes blocks(task);
  Routing routing(model, fabric);
  const Symmetry& symmetry = routing.symmetry();
  const Layout layout(model, symmetry);
  const std::vector<std::uint64_t> lanes = lane_shares(model);
  const double all_lanes = std::accumulate(lanes.begin(), lanes.end(), 0.0);
  for (std::uint32_t vt = 0; vt < model.vts.size(); ++vt) {
    const double unit = static_cast<double>(lanes[vt % wire::kMaxLanes]) / all_lanes / wire::kWhole;
    for (std::uint32_t index = 0; index < model.vts[vt].flows.size(); ++index) {
      const Flow& flow = model.vts[vt].flows[index];
      for (std::uint32_t copy = 0; copy < symmetry.copies(); ++copy) {
        const Layout::Span span = layout.span(vt, index, copy);
        const double bytes = unit * (span.end - span.begin) *
                             blocks.bytes(rank_at(model, symmetry.shift(flow.source, copy)),
                                          rank_at(model, symmetry.shift(flow.destination, copy)));
        for (const Transfer& transfer : flow.transfers) {
          for (const std::uint32_t link : routing.links(transfer, copy)) loads[link] += bytes;
        }
      }
    }
  }
}

Bottleneck find_bottleneck(const fabric::Fabric& fabric, std::span<const double> loads) {
  Bottleneck bottleneck;
  for (std::uint32_t link = 0; link < loads.size(); ++link) {
    const double nanoseconds = loads[link] > 0 ? loads[link] / fabric.links()[link].gbytes_per_s : 0;
    if (nanoseconds > bottleneck.nanoseconds) bottleneck = {link, nanoseconds};
  }
  return bottleneck;
}

}  // namespace shunt::schedule
