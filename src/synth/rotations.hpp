#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"
#include "synth/reduction.hpp"

namespace shunt::synth {

/// A renaming of a fabric that keeps every rate.
struct Automorphism {
  std::vector<std::uint32_t> nodes;
  std::vector<std::uint32_t> links;
};

/// The part of a problem's symmetry that a schedule can store. The automorphisms commute.
struct Rotations {
  std::vector<schedule::Rotation> of_ranks;
  std::vector<Automorphism> turns;  ///< One for each of the above. They keep rails.
};

/// Tries each rotation of a digit of the ranks' numbers, and proves those that it takes link by link.
Rotations find_rotations(const Problem& problem);

/// Whether there are several rails, and a symmetry that keeps each GPU puts each rail on the next. Then nothing is lost
/// by giving each rail an equal part of every block.
bool rails_are_interchangeable(const fabric::Fabric& fabric);

/// The problem with one row for each orbit of links.
Reduction reduce_by(const Problem& problem, const Rotations& rotations);

}  // namespace shunt::synth
