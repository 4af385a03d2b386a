#pragma once

#include <cstdint>
#include <vector>

#include "fabric/colouring.hpp"
#include "synth/problem.hpp"

namespace shunt::synth {

/// A block that must be carried: from a root to all, from all to a root, both in turn, or along a path.
struct Commodity {
  std::uint32_t task = 0;
  std::uint32_t root = 0;    ///< A rank; a path's source. An all-reduce's trees choose their own.
  std::uint32_t target = 0;  ///< A path's end.
  double bytes = 0;          ///< Of this block and all that it stands for.
};

/// A problem in which links of one class share a *row* of capacity, and one rank's blocks stand for its class's.
///
/// If the classes are the orbits of a symmetry, a solution of this, repeated by the symmetry, solves the problem. With
/// any other classes it is still a good place to look for prices.
struct Reduction {
  /// The colours are by GPU of the fabric, and by link.
  Reduction(const Problem& problem, const fabric::Colours& gpus, const fabric::Colours& links);

  std::vector<std::uint32_t> row_of;   ///< For each link.
  std::vector<double> rates;           ///< For each row, the sum of its links'.
  std::vector<Commodity> commodities;  ///< By task, then root, then target.
};

/// Whether a task has a block, or a row of blocks, for each rank.
bool has_block_for_each_rank(const schedule::Task& task);

/// Colours for the fabric's nodes that tell apart the GPUs which the tasks treat differently.
fabric::Colours colour_by_role(const Problem& problem);

}  // namespace shunt::synth
