// What each collective asks of a schedule.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "schedule/model.hpp"

namespace shunt::schedule {

inline constexpr std::array kScheduledCollectives{
    Collective::all_reduce, Collective::all_gather, Collective::reduce_scatter, Collective::broadcast,
    Collective::reduce,     Collective::gather,     Collective::scatter,        Collective::all_to_all};

constexpr bool has_schedules(Collective collective) { return collective <= Collective::all_to_all; }

constexpr bool reduces(Collective collective) {
  using enum Collective;
  return collective == all_reduce || collective == reduce_scatter || collective == reduce;
}

constexpr bool is_rooted(Collective collective) {
  using enum Collective;
  return collective == broadcast || collective == reduce || collective == gather || collective == scatter;
}

/// Whether the output holds a block from each source.
constexpr bool keyed_by_source(Collective collective) {
  using enum Collective;
  return collective == all_gather || collective == gather || collective == all_to_all;
}

/// Whether the input holds a block for each destination.
constexpr bool keyed_by_destination(Collective collective) {
  using enum Collective;
  return collective == reduce_scatter || collective == scatter || collective == all_to_all;
}

/// Whether every rank ends with every block.
constexpr bool ends_everywhere(Collective collective) {
  using enum Collective;
  return collective == all_reduce || collective == all_gather || collective == broadcast;
}

/// A key that the collective does not use is 0, which is also the root's position.
inline bool has_input(Collective collective, const Flow& flow, std::uint32_t position) {
  return reduces(collective) || position == flow.source;
}

inline bool has_output(Collective collective, const Flow& flow, std::uint32_t position) {
  return ends_everywhere(collective) || position == flow.destination;
}

/// Says that `name` has no schedules, and which collectives have.
std::string describe_unscheduled(std::string_view name);

}  // namespace shunt::schedule
