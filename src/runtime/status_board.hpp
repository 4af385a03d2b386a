#pragma once

#include <mutex>

#include "shunt/status.hpp"

namespace shunt::runtime {

/// The parts of a Status that change seldom, written by the thread that runs collectives and read by any.
class StatusBoard {
 public:
  template <typename Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change(status_);
  }

  [[nodiscard]] Status read() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  Status status_;
};

}  // namespace shunt::runtime
