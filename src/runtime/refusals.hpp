#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "control/control_plane.hpp"
#include "shunt/operation.hpp"

namespace shunt::runtime {

/// Tells the ranks that may be waiting for a call which this one could not make, and tells them again if it then makes
/// a valid one. Any thread may call the methods.
class Refusals {
 public:
  explicit Refusals(control::ControlPlane& control) : control_(control) {}

  /// `calls` are the numbers that the group's first collective would have had, on either executor.
  void on_refused(std::span<const Operation> group, std::span<const control::CallNumber> calls,
                  const std::string& text);
  void on_accepted(std::span<const Operation> group) {
    if (any_) withdraw(group);
  }
  /// Empty if it was accepted.
  [[nodiscard]] std::string of_last_collective() const;

 private:
  void withdraw(std::span<const Operation> group);

  control::ControlPlane& control_;
  std::atomic<bool> any_ = false;
  mutable std::mutex mutex_;
  std::string collective_;
  std::set<int> peers_;
};

}  // namespace shunt::runtime
