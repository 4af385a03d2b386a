#include "adapt/agreement.hpp"

#include <algorithm>
#include <bit>

namespace shunt::adapt {
namespace {

using namespace wire::word;

constexpr std::uint64_t kSign = std::uint64_t{1} << 63;

/// Words that are ordered as the numbers are.
std::uint64_t to_word(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

double to_value(std::uint64_t word) { return std::bit_cast<double>((word & kSign) != 0 ? word & ~kSign : ~word); }

bool holds(const Condition& condition, const Plan& plan, const wire::Context& agreed) {
  const auto slot = static_cast<int>(std::ranges::find(plan.attributes, condition.attribute) - plan.attributes.begin());
  if (!agreed.has(kGreatestAttribute + slot)) return false;
  const double value = to_value(condition.over == Condition::Over::max ? agreed.greatest(kGreatestAttribute + slot)
                                                                       : agreed.least(kLeastAttribute + slot));
  return condition.at_least <= value && value <= condition.at_most;
}

}  // namespace

void contribute(wire::Context& context, const Plan& staged, const Attributes& attributes) {
  const std::uint64_t vote = (staged.epoch << 32) | static_cast<std::uint32_t>(staged.hash);
  context.raise(kGreatestVote, vote);
  context.lower(kLeastVote, vote);
  for (int slot = 0; slot < std::ssize(staged.attributes); ++slot) {
    const auto found = attributes.find(staged.attributes[slot]);
    if (found == attributes.end()) continue;
    context.raise(kGreatestAttribute + slot, to_word(found->second));
    context.lower(kLeastAttribute + slot, to_word(found->second));
  }
}

const PlannedRule* find_rule(const Plan& plan, Collective collective, std::uint64_t bytes,
                             const wire::Context& agreed) {
  for (const PlannedRule& planned : plan.table.rules) {
    const Rule& rule = planned.rule;
    if (rule.collective == collective && rule.min_bytes <= bytes && bytes <= rule.max_bytes &&
        std::ranges::all_of(rule.when, [&](const Condition& condition) { return holds(condition, plan, agreed); })) {
      return &planned;
    }
  }
  return nullptr;
}

}  // namespace shunt::adapt
