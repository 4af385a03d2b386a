#include "schedule/collective.hpp"

#include <fmt/core.h>

#include <vector>

#include "base/text.hpp"

namespace shunt::schedule {

std::string describe_unscheduled(std::string_view name) {
  std::vector<std::string> names;
  names.reserve(kScheduledCollectives.size());
  for (const Collective collective : kScheduledCollectives) names.emplace_back(name_of(collective));
  return fmt::format("there are no schedules for \"{}\", only for {}", name, join(names));
}

}  // namespace shunt::schedule
