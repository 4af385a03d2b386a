#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"
#include "wire/program.hpp"

namespace shunt::schedule {

/// Owns the arrays that wire/program.hpp describes.
struct Program {
  std::vector<wire::Lane> lanes;
  std::vector<wire::Instruction> instructions;
  std::vector<wire::Piece> pieces;
  std::vector<wire::Scratch> scratch;
  std::vector<wire::Route> routes;
};

/// Lowers one rank's part of a verified model. VT v runs on lane v % wire::kMaxLanes.
///
/// The program is right both in place and out of place, except that an all-to-all needs buffers apart. A rooted
/// schedule is written for the root at position 0, and its positions are rotated onto `root`.
Program lower(const Model& model, std::uint32_t rank, std::uint32_t root = 0);

/// The sum of the VTs' shares on each lane. Every one is positive.
std::vector<std::uint64_t> lane_shares(const Model& model);

}  // namespace shunt::schedule
