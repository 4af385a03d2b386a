#include "schedule/incidence.hpp"

#include <algorithm>
#include <utility>

#include "schedule/collective.hpp"
#include "wire/program.hpp"

namespace shunt::schedule {

std::vector<std::vector<Part>> parts_by_orbit(const Model& model, const Symmetry& symmetry) {
  std::vector<std::vector<Part>> parts(symmetry.orbits());
  for (std::uint32_t vt = 0; vt < model.vts.size(); ++vt) {
    for (std::uint32_t index = 0; index < model.vts[vt].flows.size(); ++index) {
      const Flow& flow = model.vts[vt].flows[index];
      const auto add = [&](std::uint32_t position, Role role, const Transfer* transfer) {
        parts[symmetry.orbit_of(position)].push_back({vt, index, position, role, transfer});
      };
      if (has_output(model.collective, flow, flow.source)) add(flow.source, Role::holds, nullptr);
      for (const Transfer& transfer : flow.transfers) {
        const bool local = transfer.from == transfer.to;
        if (!local) add(transfer.from, Role::sends, &transfer);
        add(transfer.to, local ? Role::works : Role::receives, &transfer);
      }
    }
  }
  return parts;
}

std::vector<std::uint32_t> most_pieces(const Model& model, const std::vector<std::vector<Part>>& parts) {
  std::vector<std::uint32_t> most(std::min<std::size_t>(model.vts.size(), wire::kMaxLanes), 1);
  std::vector<const Flow*> last_flow(model.ranks);
  for (const std::vector<Part>& of_orbit : parts) {
    std::vector<std::uint32_t> pieces(most.size());
    for (const Part& part : of_orbit) {
      const Flow* flow = &model.vts[part.vt].flows[part.flow];
      if (std::exchange(last_flow[part.position], flow) == flow) continue;
      const std::uint32_t lane = part.vt % wire::kMaxLanes;
      most[lane] = std::max(most[lane], ++pieces[lane]);
    }
  }
  return most;
}

}  // namespace shunt::schedule
