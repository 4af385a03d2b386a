// What a schedule was synthesised for, and the evidence of how near the optimum it is. docs/synthesis.md has the proof.
#pragma once

#include <cstdint>
#include <vector>

#include "fabric/fabric.hpp"
#include "shunt/types.hpp"

namespace shunt::schedule {

/// One collective that a fabric is to carry.
struct Task {
  Collective collective = Collective::all_reduce;
  double bytes = 1;                 ///< Of a rank's larger buffer; 1 if it is only known to be large.
  std::vector<std::uint32_t> gpus;  ///< For each rank, its place among the fabric's GPUs.
  std::uint32_t root = 0;           ///< A rank.
  /// In an all-to-all: what each rank sends to each, row by row and in any unit. Empty if all send the same.
  std::vector<double> demand;

  [[nodiscard]] bool has_size() const { return bytes > 1; }

  friend bool operator==(const Task&, const Task&) = default;
};

struct Certificate {
  fabric::Fabric fabric;
  std::vector<Task> tasks;                         ///< All that were solved together.
  std::uint32_t task = 0;                          ///< The one that this schedule carries out.
  std::vector<std::vector<std::uint32_t>> routes;  ///< The switches that a transfer crosses, as nodes.
  std::vector<std::vector<std::uint32_t>> images;  ///< For each rotation, where one turn puts each node.
  std::vector<double> prices;                      ///< For each link.

  friend bool operator==(const Certificate&, const Certificate&) = default;
};

}  // namespace shunt::schedule
