// One host, as the generators, discovery and import all describe it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/fabric.hpp"

namespace shunt::fabric {

/// The latencies of one link. They are typical of the hardware, not measured.
inline constexpr double kGpuLinkLatencyUs = 0.7;
inline constexpr double kPcieLatencyUs = 0.5;
inline constexpr double kNicLatencyUs = 2;
inline constexpr double kTrunkLatencyUs = 0.5;

inline constexpr std::string_view kGpuPart = "gpu";

struct Box {
  struct Nic {
    std::uint32_t part;
    double gbytes_per_s;
  };

  std::string name;
  /// What each node is, such as "nvswitch". All but kGpuPart are switches. A node's name is this word and a number
  /// that runs on from box to box.
  std::vector<std::string> parts;
  std::vector<Link> links;  ///< Between parts.
  std::vector<Nic> nics;    ///< By rail. A part has at most one.

  std::uint32_t add_part(std::string_view word);
  void add_link(const Link& link);
  void add_cable(const Link& link);
};

/// The names that make_box takes.
std::vector<std::string> box_models();
/// Each GPU has a NIC. The model "gpu" is a lone one.
Box make_box(std::string_view model);

/// Refuses a fabric that would be too large, before any of it is made. The counts may be beyond any integer.
void check_size(double nodes, double links);

}  // namespace shunt::fabric
