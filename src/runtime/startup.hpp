#pragma once

#include <map>
#include <string>
#include <vector>

#include "control/meeting.hpp"
#include "gpu/driver.hpp"
#include "runtime/site.hpp"

namespace shunt::runtime {

/// A rank that has met the others.
struct Startup {
  Settings settings;
  std::vector<VerifiedPointer> schedules;
  Site site;
  control::Joined joined;
  std::unique_ptr<gpu::Device> device;  ///< Null unless every rank has one.
};

/// These block until all ranks have come. A bad setting or schedule on one rank fails them all.
Startup join_at(const control::Venue& venue, int rank, int size, const std::map<std::string, std::string>& options);
Startup join_launched(const std::map<std::string, std::string>& options);

}  // namespace shunt::runtime
