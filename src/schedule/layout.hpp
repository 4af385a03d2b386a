#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"
#include "schedule/symmetry.hpp"

namespace shunt::schedule {

/// Holds any sum of shares times wire::kWhole.
using Wide = unsigned __int128;

/// Flows with equal keys share blocks: the symmetry maps the block of one onto that of the other. A key is
/// `source * ranks + destination` of the block in which the first position that the collective uses is a
/// representative.
std::uint32_t block_key(const Model& model, const Symmetry& symmetry, const Flow& flow);

/// The share that a flow and its copies take of one block.
std::uint64_t block_share(const Model& model, const Symmetry& symmetry, const Flow& flow);

/// Which range of its block each flow carries. VTs follow each other within a lane's part, then flows, then copies.
class Layout {
 public:
  /// Out of wire::kWhole.
  struct Span {
    std::uint32_t begin;
    std::uint32_t end;
  };

  /// Keeps a reference to `model`, which must have passed check_structure.
  Layout(const Model& model, const Symmetry& symmetry);

  [[nodiscard]] Span span(std::uint32_t vt, std::uint32_t flow, std::uint32_t copy) const;
  /// No span on the lane is longer.
  [[nodiscard]] std::uint32_t largest_piece(std::uint32_t lane) const { return largest_piece_[lane]; }
  /// The fraction of a whole block, out of 2^32, that a copy of the flow carries on average.
  [[nodiscard]] std::uint64_t weight(std::uint32_t vt, std::uint32_t flow) const;

 private:
  struct FlowShares {
    Wide before = 0;                           ///< Of the block's earlier flows.
    Wide total = 0;                            ///< Of all the block's flows.
    std::vector<std::uint64_t> copies_before;  ///< Running sums of copy_shares, from 0.
  };
  struct VtShares {
    Span span;
    std::vector<FlowShares> flows;
  };

  [[nodiscard]] std::vector<FlowShares> share_blocks(const VirtualTopology& vt, const Symmetry& symmetry) const;
  [[nodiscard]] std::uint32_t largest_of(std::uint32_t vt) const;

  const Model& model_;
  std::uint32_t copies_;
  std::uint64_t total_share_ = 0;
  std::vector<VtShares> vts_;
  std::vector<std::uint32_t> largest_piece_;
};

}  // namespace shunt::schedule
