// What a schedule may not exceed. Each is checked before the memory or time that it guards is spent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "schedule/model.hpp"

namespace shunt::schedule {

inline constexpr std::uint32_t kFormatVersion = 1;

inline constexpr std::size_t kMaxNameBytes = 128;
inline constexpr std::uint32_t kMaxRanks = 1U << 14;
inline constexpr std::size_t kMaxRotations = 16;
inline constexpr std::size_t kMaxVts = 1U << 12;
/// These three count over all VTs, before the symmetry repeats them. No rank's program outgrows them.
inline constexpr std::size_t kMaxFlows = 1U << 21;
inline constexpr std::size_t kMaxTransfers = 1U << 22;
inline constexpr std::size_t kMaxCopyShares = 1U << 22;
inline constexpr std::uint32_t kMaxSteps = 1U << 20;
/// The values of one flow, over all ranks. Their numbers lie below this too.
inline constexpr std::uint32_t kMaxValues = 1U << 16;

/// Throws unless `name` is short printable UTF-8 and not blank.
void check_name(std::string_view name);

/// Running totals of a schedule's parts.
struct Size {
  /// Throws once a total passes its limit.
  void add(const VirtualTopology& vt);

  std::size_t vts = 0;
  std::size_t flows = 0;
  std::size_t transfers = 0;
  std::size_t copy_shares = 0;
};

}  // namespace shunt::schedule
