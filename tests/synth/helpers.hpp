#pragma once

#include <fmt/core.h>

#include <cmath>

#include "../schedule/helpers.hpp"
#include "fabric/format.hpp"
#include "schedule/loads.hpp"
#include "synth/synthesise.hpp"

namespace shunt::synth {

using fabric::Fabric;
using schedule::error_of;
using schedule::Model;
using schedule::Random;
using schedule::Task;
using ::testing::HasSubstr;
using enum Collective;

inline constexpr std::array kSynthesised{all_gather, reduce_scatter, all_reduce, all_to_all, broadcast, reduce};

inline Fabric reference(const std::string& name) {
  return fabric::read_file(SOURCE_FOLDER "/tests/fabrics/" + name + ".json");
}

inline Task on_all(const Fabric& fabric, Collective collective) {
  return {.collective = collective, .gpus = fabric::all_gpus(fabric)};
}

/// A random tree over the GPUs and switches, and further cables, at rates that span two decades.
inline Fabric irregular(Random& random, std::uint32_t gpus, std::uint32_t switches, bool same_both_ways) {
  Fabric fabric;
  for (std::uint32_t gpu = 0; gpu < gpus; ++gpu) fabric.add_gpu(fmt::format("gpu{}", gpu));
  for (std::uint32_t index = 0; index < switches; ++index) fabric.add_switch(fmt::format("switch{}", index));
  const std::vector<std::uint32_t> order = random.permutation(gpus + switches);
  const auto rate = [&] { return std::pow(10, random.below(200) / 100.0); };
  for (std::uint32_t cable = 1, cables = order.size() + random.below(2 * gpus); cable < cables; ++cable) {
    const std::uint32_t later = cable < order.size() ? cable : 1 + random.below(order.size() - 1);
    const std::uint32_t earlier = random.below(later);
    const double there = rate();
    fabric.add_link({order[earlier], order[later], there});
    fabric.add_link({order[later], order[earlier], same_both_ways ? there : rate()});
  }
  return fabric;
}

inline Fabric degraded(Fabric fabric, const std::string& first, const std::string& second, double rate) {
  const std::uint32_t one = fabric.node_named(first);
  const std::uint32_t other = fabric.node_named(second);
  fabric.set_rate(fabric.find_link(one, other).value(), rate);
  fabric.set_rate(fabric.find_link(other, one).value(), rate);
  return fabric;
}

inline double nanoseconds_of(std::span<const Model> models, const Fabric& fabric) {
  std::vector<double> loads(fabric.links().size());
  for (const Model& model : models) schedule::add_loads(model, fabric, loads);
  return schedule::find_bottleneck(fabric, loads).nanoseconds;
}

/// Verified schedules, with figures taken from them alone and not from the search.
struct Solved {
  Solved(const Fabric& fabric, std::vector<Task> tasks, const Options& options = {})
      : result(synthesise(Problem(fabric, std::move(tasks)), options)) {
    for (Model& model : result.schedules) {
      model.name = "synthesised";
      EXPECT_TRUE(schedule::Verified::make(model)->same_bits());
    }
    nanoseconds = nanoseconds_of(result.schedules, fabric);
    least_nanoseconds = schedule::least_nanoseconds(model().certificate.value());
    EXPECT_GE(nanoseconds, least_nanoseconds * (1 - 1e-7));
  }

  Solved(const Fabric& fabric, Collective collective, const Options& options = {})
      : Solved(fabric, {on_all(fabric, collective)}, options) {}

  [[nodiscard]] const Model& model() const { return result.schedules.front(); }
  [[nodiscard]] double of_bound() const { return least_nanoseconds / nanoseconds; }

  [[nodiscard]] std::uint32_t steps() const {
    std::uint32_t steps = 0;
    for (const schedule::Flow& flow : model().vts.front().flows) {
      for (const schedule::Transfer& transfer : flow.transfers) steps = std::max(steps, transfer.step + 1);
    }
    return steps;
  }

  Result result;
  double nanoseconds;
  double least_nanoseconds;
};

}  // namespace shunt::synth
