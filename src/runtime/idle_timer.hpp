#pragma once

#include <utility>

#include "base/clock.hpp"

namespace shunt::runtime {

/// Tells for how long nothing has happened, to within the interval between readings, with no clock on the fast path.
class IdleTimer {
 public:
  void reset() { was_reset_ = true; }

  Duration read(Instant now) {
    if (std::exchange(was_reset_, false)) since_ = now;
    return now - since_;
  }

 private:
  bool was_reset_ = true;
  Instant since_;
};

}  // namespace shunt::runtime
