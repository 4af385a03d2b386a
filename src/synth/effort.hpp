#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string_view>

#include "base/clock.hpp"

namespace shunt::synth {

struct Progress {
  std::string_view stage;
  double nanoseconds = 0;  ///< Of the best solution so far; 0 while there is none.
  double bound_nanoseconds = 0;
};

/// How far a search is to go, and whom it tells.
struct Effort {
  double gap = 0;  ///< It ends once its bandwidth is within this part of the bound.
  std::optional<Instant> deadline;
  std::function<void(const Progress&)> on_progress;

  [[nodiscard]] bool is_spent() const { return deadline && Clock::now() >= *deadline; }
  [[nodiscard]] double seconds_left() const {
    return deadline ? to_seconds(*deadline - Clock::now()) : std::numeric_limits<double>::infinity();
  }
  [[nodiscard]] double goal(double bound_nanoseconds) const { return bound_nanoseconds / (1 - gap); }
  void report(const Progress& progress) const {
    if (on_progress) on_progress(progress);
  }
};

}  // namespace shunt::synth
