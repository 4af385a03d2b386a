#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "fabric/format.hpp"
#include "fabric/hosts.hpp"
#include "schedule/builtin.hpp"
#include "schedule/routing.hpp"
#include "sim/simulator.hpp"
#include "synth/synthesise.hpp"

namespace shunt::sim {

inline constexpr std::uint64_t kMebibyte = 1 << 20;

inline fabric::Fabric read_fabric(const std::string& name) {
  return fabric::read_file(FABRICS_FOLDER "/" + name + ".json");
}

inline fabric::Fabric hosts(int ranks, int ranks_per_host = 1, std::vector<double> rails = {1.25}) {
  return fabric::make_hosts({schedule::place({ranks, ranks_per_host, 1}).host_of, std::move(rails)});
}

inline Call call_of(schedule::Model model, std::uint64_t bytes) {
  return {schedule::Verified::make(std::move(model), schedule::Verified::Depth::flows), bytes};
}

inline Call builtin(const std::string& algorithm, Collective collective, const fabric::Fabric& fabric,
                    std::uint64_t bytes) {
  return call_of(schedule::make_builtin(algorithm, collective, schedule::placement_on(fabric)), bytes);
}

inline Call synthesised(const fabric::Fabric& fabric, const schedule::Task& task, std::uint64_t bytes) {
  schedule::Model model = synth::synthesise(synth::Problem(fabric, {task}), {}).schedules.front();
  model.name = "synthesised";
  return call_of(std::move(model), bytes);
}

inline Report run(const fabric::Fabric& fabric, const std::vector<Call>& calls, std::vector<Fault> faults = {}) {
  return simulate(fabric, calls, {.faults = std::move(faults)});
}

inline auto within(double part, double expected) { return ::testing::DoubleNear(expected, expected * part); }

}  // namespace shunt::sim
