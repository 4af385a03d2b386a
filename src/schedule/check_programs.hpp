// Checks lowered programs without trusting the lowering. docs/schedules.md has the argument.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "schedule/lower.hpp"
#include "schedule/symmetry.hpp"

namespace shunt::schedule {

/// Proves that the programs, one for each rank, carry out the collective with no race and no deadlock.
void check_programs(Collective collective, std::uint32_t root, std::vector<Program> programs);

/// Does the same for the representatives of a symmetric model. The ranks of an orbit run one program with peers and
/// pieces renamed, so a run in which they move in step stands for them all.
void check_representatives(const Model& model);

/// What a piece holds at the start and must hold at the end, as sums of a random term for each contribution.
struct Claim {
  std::uint64_t name;  ///< Equal at both ends of a transfer.
  std::optional<std::uint64_t> input;
  std::optional<std::uint64_t> output;
};

/// The representative of one orbit.
struct Participant {
  std::uint32_t rank;
  Program program;            ///< The peers of its routes are positions.
  std::vector<Claim> claims;  ///< For each of the program's pieces.
};

/// The checks of one lane of one program that hold for all rounds and lags: indices, order, waits and races.
void check_lane(const Program& program, std::uint32_t lane);

struct Trial {
  std::uint32_t rounds;
  std::uint32_t lag;
  bool in_place;
};

/// Runs one lane of all participants over queues that hold one round of one piece.
void simulate(const std::vector<Participant>& participants, const Symmetry& symmetry, std::uint32_t lane, Trial trial);

}  // namespace shunt::schedule
