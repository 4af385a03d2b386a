#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"
#include "schedule/symmetry.hpp"

namespace shunt::schedule {

enum class Role : std::uint8_t {
  works,  ///< Both ends of a local transfer.
  receives,
  sends,
  holds,  ///< The flow's source, which may have to copy its input to its output though no transfer names it.
};

/// One part that a position plays in a flow as written. Every rank of the position's orbit plays it in one copy.
struct Part {
  std::uint32_t vt;
  std::uint32_t flow;
  std::uint32_t position;
  Role role;
  const Transfer* transfer;  ///< Null for `holds`.
};

/// For each orbit, its parts in the order of the file: by VT, flow and transfer. They point into `model`.
std::vector<std::vector<Part>> parts_by_orbit(const Model& model, const Symmetry& symmetry);

/// For each lane, the most pieces that any rank has on it, and at least 1. `parts` are by orbit.
std::vector<std::uint32_t> most_pieces(const Model& model, const std::vector<std::vector<Part>>& parts);

/// The position at the other end of a part's transfer.
inline std::uint32_t other_end(const Part& part) {
  return part.role == Role::sends ? part.transfer->to : part.transfer->from;
}

}  // namespace shunt::schedule
