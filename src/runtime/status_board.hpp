#pragma once

#include <mutex>

#include "runtime/catalog.hpp"
#include "shunt/status.hpp"

namespace shunt::runtime {

/// The parts of a Status that change seldom, written by both executors and read by any thread.
class StatusBoard {
 public:
  template <typename Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change(status_);
  }

  void publish_choice(const Entry& entry, const adapt::Plan& plan);
  /// Replaces an earlier record of the same migration.
  void publish_migration(const Migration& migration);

  [[nodiscard]] Status read() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  Status status_;
};

}  // namespace shunt::runtime
