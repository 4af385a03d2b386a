#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "shunt/types.hpp"

namespace shunt::cli {

/// The ranks of each host.
using Hosts = std::vector<std::vector<int>>;

/// One row of the benchmark, with nccl-tests' formulas for it. Collective::send stands for its sendrecv: a ring in
/// which each rank sends to the next and receives from the one before.
struct Case {
  Collective collective = Collective::all_reduce;
  DataType type = DataType::float32;
  std::optional<ReduceOp> op;  ///< Present if the collective reduces.
  int root = -1;               ///< -1 if the collective has none.
  int ranks = 1;
  std::size_t requested_bytes = 0;
  Hosts pairwise{};           ///< If not empty, a sum has random inputs, and must add them in the deterministic order.
  bool any_bits = false;      ///< As for Pattern.
  double lossy_error = 0;     ///< Under lossy compression, the normalised squared error that still counts as right.
  bool aligns_blocks = true;  ///< To 16 bytes, as nccl-tests does, so that the smallest sizes have no data.

  /// The count that the call takes: of one rank's block, where a buffer has a block for each rank.
  [[nodiscard]] std::size_t count() const;
  /// The elements in the larger buffer.
  [[nodiscard]] std::size_t total_count() const;
  [[nodiscard]] std::size_t bytes() const { return total_count() * size_of(type); }
  /// Whether the library may quantise such a call, if it is large enough.
  [[nodiscard]] bool may_be_lossy() const;

  /// In GB/s, for a call that takes `seconds`.
  [[nodiscard]] double algorithm_bandwidth(double seconds) const;
  /// Scaled so that it compares with the rate of a rank's links, whatever the collective and the number of ranks.
  [[nodiscard]] double bus_bandwidth(double seconds) const;
};

bool reduces(Collective collective);
bool has_root(Collective collective);

}  // namespace shunt::cli
