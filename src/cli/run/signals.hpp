#pragma once

#include <csignal>
#include <optional>

#include "base/clock.hpp"

namespace shunt::cli {

/// Blocks the signals that a launcher passes on or acts upon, for the rest of the process's life, so that they can be
/// read in turn. Signals that the process was told to ignore, as under nohup, stay ignored.
class Signals {
 public:
  Signals();

  /// Tells the supervisor that the launcher is gone.
  static int launcher_died() { return SIGRTMIN; }

  /// Absent if `deadline` passes first.
  [[nodiscard]] std::optional<siginfo_t> next(std::optional<Instant> deadline = {}) const;
  /// What was blocked before, for children to go back to.
  [[nodiscard]] const sigset_t& previous_mask() const { return previous_; }

 private:
  sigset_t handled_{};
  sigset_t previous_{};
};

/// A terminal sends its keys' signals to every process of the job, so passing one on would deliver it twice.
bool came_from_terminal(const siginfo_t& signal);
bool asks_to_stop(const siginfo_t& signal);

}  // namespace shunt::cli
