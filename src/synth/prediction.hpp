#pragma once

#include <span>

#include "schedule/model.hpp"

namespace shunt::synth {

/// The time, latency included, until schedules that run at once have all carried out their certificates' tasks.
double predict_nanoseconds(std::span<const schedule::Model> schedules, const fabric::Fabric& fabric);

}  // namespace shunt::synth
