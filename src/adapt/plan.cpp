#include "adapt/plan.hpp"

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "wire/context.hpp"

namespace shunt::adapt {
namespace {

std::set<std::uint64_t> admitted_hashes(const Table& table) {
  std::set<std::uint64_t> hashes;
  const auto add = [&](const Choice& choice) {
    if (choice.admitted) hashes.insert(choice.admitted->hash());
  };
  for (const PlannedRule& planned : table.rules) add(planned.choice);
  for (const auto& [collective, choice] : table.pinned) add(choice);
  for (const Repair& repair : table.repairs) add(repair.choice);
  return hashes;
}

void assign_slot(std::vector<std::string>& attributes, const std::string& name) {
  if (std::ranges::count(attributes, name) > 0) return;
  if (attributes.size() == wire::kMaxAttributes) {
    refuse("the rules of one communicator can name {} attributes, and '{}' comes after {}", wire::kMaxAttributes, name,
           join(attributes));
  }
  attributes.push_back(name);
}

}  // namespace

bool Choice::operator==(const Choice& other) const {
  if (admitted && other.admitted) return name == other.name && admitted->hash() == other.admitted->hash();
  return name == other.name && admitted == other.admitted;
}

Plan apply(const Plan& plan, const Change& change) {
  Plan next = plan;
  next.reason = change.reason;
  Table& table = next.table;
  if (change.replaces_rules) table.rules = change.table.rules;
  if (change.replaces_repairs) {
    table.findings = change.table.findings;
    table.repairs = change.table.repairs;
    table.revision = change.table.revision;
  }
  if (change.table.link_rate > 0) {
    table.link_rate = change.table.link_rate;
    table.compression_limit = change.table.compression_limit;
  }
  for (const auto& [collective, choice] : change.table.pinned) table.pinned[collective] = choice;
  for (const auto& [layout, speeds] : change.table.speeds) table.speeds[layout] = speeds;

  if (!change.table.demand.empty()) table.demand = change.table.demand;
  std::erase_if(table.pinned, [](const auto& entry) { return entry.second.name == kAuto; });
  const std::set<std::uint64_t> before = admitted_hashes(plan.table);
  const std::set<std::uint64_t> after = admitted_hashes(table);
  std::erase_if(table.speeds, [&](const auto& entry) {
    const auto& [layout, speeds] = entry;
    const bool retired = before.contains(layout) && !after.contains(layout);
    return retired || std::ranges::all_of(speeds, [](std::uint32_t speed) { return speed == kFullSpeed; });
  });

  for (const PlannedRule& planned : table.rules) {
    for (const Condition& condition : planned.rule.when) assign_slot(next.attributes, condition.attribute);
  }
  return next;
}

}  // namespace shunt::adapt
