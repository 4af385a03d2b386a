// A second opinion on schedules that shares no code with the verifier. It spells out every copy of every flow.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "schedule/model.hpp"

namespace shunt::schedule {

/// For models whose indices are in range and whose rotations are well formed.
class PlainInterpreter {
 public:
  explicit PlainInterpreter(const Model& model) : model_(model) {}

  [[nodiscard]] bool accepts() const {
    return std::ranges::all_of(model_.vts, [this](const VirtualTopology& vt) { return accepts(vt); });
  }

 private:
  using Ranks = std::set<std::uint32_t>;
  using Slot = std::pair<std::uint32_t, std::uint32_t>;
  using State = std::map<Slot, Ranks>;
  using enum Collective;

  [[nodiscard]] bool is(std::initializer_list<Collective> kinds) const {
    return std::ranges::count(kinds, model_.collective) > 0;
  }
  [[nodiscard]] bool sums() const { return is({all_reduce, reduce_scatter, reduce}); }
  [[nodiscard]] bool by_source() const { return is({all_gather, gather, all_to_all}); }
  [[nodiscard]] bool by_destination() const { return is({reduce_scatter, scatter, all_to_all}); }

  [[nodiscard]] Flow turned(Flow flow, Rotation rotation) const {
    const auto turn = [&](std::uint32_t& position) {
      const bool wraps = position / rotation.stride % rotation.count == rotation.count - 1;
      position = position + rotation.stride - (wraps ? rotation.stride * rotation.count : 0);
    };
    if (by_source()) turn(flow.source);
    if (by_destination()) turn(flow.destination);
    for (Transfer& transfer : flow.transfers) {
      turn(transfer.from);
      turn(transfer.to);
    }
    return flow;
  }

  [[nodiscard]] bool accepts(const VirtualTopology& vt) const {
    std::vector<Flow> flows = vt.flows;
    for (const Rotation rotation : model_.symmetry) {
      const std::size_t more = flows.size() * (rotation.count - 1);
      for (std::size_t index = 0; index < more; ++index) flows.push_back(turned(flows[index], rotation));
    }
    std::set<Slot> blocks;
    for (const Flow& flow : flows) {
      if (!accepts(flow)) return false;
      if (flow.share > 0) blocks.emplace(flow.source, flow.destination);
    }
    return blocks.size() == std::size_t{by_source() ? model_.ranks : 1} * (by_destination() ? model_.ranks : 1);
  }

  [[nodiscard]] bool accepts(const Flow& flow) const {
    if ((flow.source != 0 && !by_source()) || (flow.destination != 0 && !by_destination())) return false;
    State state;
    Ranks inputs;
    for (std::uint32_t rank = 0; rank < model_.ranks; ++rank) {
      if (!sums() && rank != flow.source) continue;
      state[{rank, 0}] = {rank};
      inputs.insert(rank);
    }
    std::map<std::uint32_t, std::vector<Transfer>> steps;
    for (const Transfer& transfer : flow.transfers) steps[transfer.step].push_back(transfer);
    for (const auto& step : steps) {
      if (!run_step(step.second, state)) return false;
    }
    for (std::uint32_t rank = 0; rank < model_.ranks; ++rank) {
      const bool has_output = is({all_reduce, all_gather, broadcast}) || rank == flow.destination;
      if (has_output && state[{rank, 0}] != inputs) return false;
    }
    return true;
  }

  [[nodiscard]] bool run_step(const std::vector<Transfer>& transfers, State& state) const {
    const State before = state;
    std::multiset<Slot> targets;
    for (const Transfer& transfer : transfers) targets.emplace(transfer.to, transfer.to_value);
    for (const Transfer& transfer : transfers) {
      const Slot target{transfer.to, transfer.to_value};
      const auto source = before.find({transfer.from, transfer.from_value});
      if (source == before.end()) return false;
      if (transfer.reduce ? !sums() || !before.contains(target) : targets.count(target) > 1) return false;
      if (!transfer.reduce) state[target].clear();
      for (const std::uint32_t rank : source->second) {
        if (!state[target].insert(rank).second) return false;
      }
    }
    return true;
  }

  const Model& model_;
};

}  // namespace shunt::schedule
