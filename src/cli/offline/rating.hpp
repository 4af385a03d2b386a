#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "schedule/model.hpp"
#include "terminal/json.hpp"

namespace shunt::cli {

/// How fast schedules are as written, running at once with large messages. Rates are in GB/s, of all their buffers.
struct Rating {
  double algbw = 0;
  std::optional<double> bound;  ///< What the certificate proves that none can beat.
  std::string bottleneck;

  [[nodiscard]] std::vector<Json::Member> members() const;
  [[nodiscard]] std::string text() const;
};

/// The schedules must be verified. There is a bound if they carry out all the tasks of one certificate, on its fabric.
Rating rate(std::span<const schedule::Model* const> schedules, const fabric::Fabric& fabric);

/// Whether two schedules were synthesised as one problem.
bool were_made_together(const schedule::Model& first, const schedule::Model& second);

}  // namespace shunt::cli
