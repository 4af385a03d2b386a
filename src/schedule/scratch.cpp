#include "schedule/scratch.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "schedule/collective.hpp"
#include "schedule/incidence.hpp"
#include "wire/program.hpp"

namespace shunt::schedule {
namespace {

/// Each write makes a version, and together the versions last from the first write to the last use.
struct Life {
  std::uint32_t writes = 0;
  std::uint32_t first_write = wire::kNone;
  std::uint32_t last_use = 0;
};

/// `parts` are of one flow.
std::uint64_t count_copies(Collective collective, const Flow& flow, std::span<const Part> parts, std::uint32_t lag) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, Life> lives;
  for (const Part& part : parts) {
    const auto note = [&](std::uint32_t value, bool writes) {
      if (value == 0 && has_output(collective, flow, part.position)) return;
      Life& life = lives[{part.position, value}];
      life.last_use = std::max(life.last_use, part.transfer->step);
      if (writes) life = {life.writes + 1, std::min(life.first_write, part.transfer->step), life.last_use};
    };
    if (part.role == Role::sends || part.role == Role::works) note(part.transfer->from_value, false);
    if (part.role == Role::receives || part.role == Role::works) note(part.transfer->to_value, true);
  }
  std::uint64_t copies = 0;
  for (const auto& [place, life] : lives) {
    if (life.writes > 0) copies += life.writes + std::uint64_t{life.last_use - life.first_write} * lag;
  }
  return copies;
}

}  // namespace

std::vector<std::uint64_t> most_scratch_copies(const Model& model, std::uint32_t lag) {
  std::vector<std::uint64_t> most(std::min<std::size_t>(model.vts.size(), wire::kMaxLanes));
  for (const std::vector<Part>& parts : parts_by_orbit(model, Symmetry(model.ranks, model.symmetry))) {
    std::vector<std::uint64_t> copies(most.size());
    for (auto begin = parts.begin(); begin != parts.end();) {
      const auto end = std::find_if(begin, parts.end(),
                                    [&](const Part& part) { return part.vt != begin->vt || part.flow != begin->flow; });
      const std::size_t lane = begin->vt % wire::kMaxLanes;
      copies[lane] += count_copies(model.collective, model.vts[begin->vt].flows[begin->flow], {begin, end}, lag);
      most[lane] = std::max(most[lane], copies[lane]);
      begin = end;
    }
  }
  return most;
}

}  // namespace shunt::schedule
