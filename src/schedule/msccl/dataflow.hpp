// What happens to one chunk, free of buffers, thread blocks and value numbers. Import and export both pass through it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "schedule/model.hpp"
#include "schedule/msccl/algorithm.hpp"

namespace shunt::schedule::msccl {

/// A rank's input, something that it received, or a sum. A local copy makes no node.
struct Node {
  [[nodiscard]] bool is_input() const { return source == kNone; }
  [[nodiscard]] bool is_sum() const { return operand != kNone; }

  std::uint32_t rank;
  std::uint32_t source = kNone;   ///< On another rank, except in a local sum.
  std::uint32_t operand = kNone;  ///< On this rank: what the source is added to.
  std::uint32_t step = 0;         ///< Of the transfer that `trace` made it from.
};

struct Dataflow {
  /// Returns its index.
  std::uint32_t add(const Node& node) {
    nodes.push_back(node);
    return nodes.size() - 1;
  }

  std::vector<Node> nodes;                         ///< Each after those that it uses.
  std::map<std::uint32_t, std::uint32_t> outputs;  ///< The node that each rank ends with.
};

/// Follows a verified flow, whose positions are ranks. Reductions of one step add in the order of the list.
Dataflow trace(std::vector<Transfer> transfers, const std::vector<std::uint32_t>& output_ranks);

/// Each node at the earliest step that its data allow. The result does not depend on the order of the nodes.
std::vector<Transfer> to_transfers(const Dataflow& dataflow);

/// For each node, a hash of all that went into it.
std::vector<std::uint64_t> histories(const Dataflow& dataflow);

/// Equal for dataflows with the same messages, sums and outputs.
std::uint64_t fingerprint(const Dataflow& dataflow);

/// The dataflow of each chunk that an algorithm's steps leave in the outputs.
struct Outcome {
  std::uint32_t root = 0;
  std::map<Chunk, Dataflow> chunks;
};

/// Runs the steps symbolically, in place, out of place or both, as the algorithm claims. Refuses a wrong algorithm with
/// the line and the cause.
Outcome execute(const Algorithm& algorithm, const document::Xml& xml);

}  // namespace shunt::schedule::msccl
