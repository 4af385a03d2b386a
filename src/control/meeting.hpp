#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "control/venue.hpp"
#include "schedule/placement.hpp"
#include "transport/switchboard.hpp"

namespace shunt::control {

/// What a rank brings to the meeting.
struct Application {
  std::uint32_t rank = 0;
  std::uint32_t size = 1;
  Settings settings;
  bool has_device = false;
  /// A hash of things that are of use only if all ranks have the same.
  std::uint64_t equipment = 0;
  /// What must be equal on all ranks, besides the settings that say so.
  std::map<std::string, std::string> terms;
  /// Why this rank cannot start. It attends all the same, so that the others hear the reason and do not wait.
  std::optional<Error> problem;
};

/// Who is in the job, and where.
struct Membership {
  std::uint32_t rank = 0;
  schedule::Placement placement;
  std::vector<std::string> host_names;
  std::vector<std::string> rail_names;  ///< As this rank knows them.
  std::uint32_t ranks_on_this_machine = 1;
  std::uint32_t cores_on_this_machine = 1;  ///< That any of those ranks may run on.
  std::optional<std::uint32_t> rank_without_device;
  std::optional<std::uint32_t> rank_equipped_otherwise;  ///< Than rank 0.

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(placement.host_of.size()); }
  /// Such as "rank 3 on node7".
  [[nodiscard]] std::string describe(std::uint32_t other) const;
};

struct Joined {
  Membership membership;
  transport::Directory directory;
  transport::Listener listener;
};

/// Returns when all ranks have come. If any of them cannot start, all throw. It can be interrupted.
Joined meet(const Venue& venue, const Application& application);

}  // namespace shunt::control
