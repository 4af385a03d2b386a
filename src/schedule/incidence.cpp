#include "schedule/incidence.hpp"

#include "schedule/collective.hpp"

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

}  // namespace shunt::schedule
