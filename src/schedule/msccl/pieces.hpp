// Turns a schedule's shares into whole chunks. Every model here has passed check_structure and check_flows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "schedule/msccl/dataflow.hpp"

namespace shunt::schedule::msccl {

/// The neighbouring chunks that one copy of one flow carries.
struct Piece {
  Chunk first;
  std::uint32_t count;
  std::uint32_t lane;  ///< Pieces take channels in turn by this number, in which the VTs alternate.
  Dataflow dataflow;
};

/// The copies of flows that share the fullest block.
std::size_t most_pieces(const Model& model);

/// The fewest chunks in a block that make every share whole, if they are at most `most`.
std::optional<std::uint32_t> exact_parts(const Model& model, std::uint32_t most);

struct Rounded {
  Model model;
  std::uint32_t parts;
  double moved;               ///< The largest fraction of a block that other flows now carry.
  std::size_t dropped_flows;  ///< Those left with no chunk.
};

/// The model with shares that are whole in about `parts` chunks a block, by the largest remainders.
Rounded round_shares(const Model& model, std::uint32_t parts);

/// Expands the symmetry and the rank order. Refuses shares that are not whole in `parts` chunks, and too large a
/// result.
std::vector<Piece> cut(const Model& model, std::uint32_t parts);

}  // namespace shunt::schedule::msccl
