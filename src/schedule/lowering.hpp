#pragma once

#include <cstdint>
#include <vector>

#include "schedule/incidence.hpp"
#include "schedule/layout.hpp"
#include "schedule/lower.hpp"
#include "schedule/symmetry.hpp"

namespace shunt::schedule {

/// Where a piece of a program comes from: the flow, and the position that the rank has in that flow as written.
struct PieceOrigin {
  std::uint32_t vt;
  std::uint32_t flow;
  std::uint32_t position;
};

/// Indexes a model once, and then lowers any rank in time near the size of that rank's program.
class Lowering {
 public:
  /// Keeps a reference to `model`, whose flows must have been verified. `root` counts only in a rooted collective.
  Lowering(const Model& model, std::uint32_t root);

  /// Also fills `origins`, if given, with an entry for each of the program's pieces, and `sent` with one for each
  /// instruction: a send's transfer, and otherwise null.
  [[nodiscard]] Program program_at(std::uint32_t position, std::vector<PieceOrigin>* origins = nullptr,
                                   std::vector<const Transfer*>* sent = nullptr) const;

  [[nodiscard]] const Symmetry& symmetry() const { return symmetry_; }
  [[nodiscard]] std::uint32_t position_of(std::uint32_t rank) const { return positions_[rank]; }

 private:
  class LaneBuilder;

  void number_steps();

  const Model& model_;
  Symmetry symmetry_;
  Layout layout_;
  std::vector<std::vector<Part>> parts_;
  std::vector<std::uint32_t> ranks_;
  std::vector<std::uint32_t> positions_;
  std::vector<std::vector<std::uint32_t>> steps_;  ///< The distinct steps of each lane, sorted.
  std::vector<std::uint32_t> most_pieces_;         ///< On each lane.
};

}  // namespace shunt::schedule
