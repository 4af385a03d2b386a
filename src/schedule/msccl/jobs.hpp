// From pieces to thread blocks.
//
// All work is put in one order, in which a message's receive directly follows its send. Every thread block keeps that
// order and every wait points back in it. The earliest unfinished message therefore has both its thread blocks at it,
// and nothing deadlocks, however little a queue holds.
#pragma once

#include <cstdint>
#include <vector>

#include "schedule/msccl/pieces.hpp"

namespace shunt::schedule::msccl {

/// A step that has no thread block yet.
struct Job {
  std::uint32_t gpu;
  std::uint32_t peer;  ///< kNone for local work.
  std::uint32_t lane;
  Step step;
  std::vector<std::uint32_t> after;  ///< The earlier jobs with which it would race.
};

/// Gives the data places, and sets each GPU's scratch. The algorithm has its shape and its kinds of call.
std::vector<Job> make_jobs(const std::vector<Piece>& pieces, Algorithm& algorithm);

/// What a runtime has room for.
struct Room {
  std::size_t steps;   ///< In a thread block.
  std::size_t blocks;  ///< On a GPU.
};

/// MSCCL has room for 216 thread blocks, but a wait holds the number of one in 8 bits with a sign.
inline constexpr Room kMscclRoom{256, 128};
inline constexpr Room kRcclRoom{64, 128};
inline constexpr std::uint32_t kMostChannels = 32;

/// Fills the GPUs' thread blocks, on `algorithm.channels` channels if that fits, and within RCCL's room if possible.
/// Returns whether it is within that room. Refuses jobs that do not fit MSCCL's.
bool pack(const std::vector<Job>& jobs, Algorithm& algorithm);

}  // namespace shunt::schedule::msccl
