#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"

namespace shunt::schedule {

/// The group that a schedule's rotations generate.
///
/// A *copy* numbers one element of it, with the first rotation's digit lowest. Copy 0 is the flow as written. An
/// *orbit* is a set of positions that the copies map onto each other, and its *representative* has every rotated digit
/// 0.
class Symmetry {
 public:
  /// The rotations must have passed check_structure.
  Symmetry(std::uint32_t positions, std::vector<Rotation> rotations);

  [[nodiscard]] std::uint32_t copies() const { return copies_; }
  [[nodiscard]] std::uint32_t orbits() const { return representatives_.size(); }
  [[nodiscard]] std::uint32_t orbit_of(std::uint32_t position) const { return orbit_of_[position]; }
  [[nodiscard]] std::uint32_t representative(std::uint32_t orbit) const { return representatives_[orbit]; }

  /// Where `position` lies in a copy.
  [[nodiscard]] std::uint32_t shift(std::uint32_t position, std::uint32_t copy) const;
  /// The copy that puts `from` on `to`. The two share an orbit.
  [[nodiscard]] std::uint32_t copy_between(std::uint32_t from, std::uint32_t to) const;
  /// Where `other` lies in the copy that puts `position` on its representative.
  [[nodiscard]] std::uint32_t seen_from(std::uint32_t position, std::uint32_t other) const {
    return shift(other, copy_between(position, representative(orbit_of(position))));
  }

 private:
  std::vector<Rotation> rotations_;
  std::uint32_t copies_ = 1;
  bool flips_bits_ = true;  ///< Whether a copy is an XOR with its number, which saves many divisions.
  std::vector<std::uint32_t> orbit_of_;
  std::vector<std::uint32_t> representatives_;
};

/// The rank at a position of the schedule as written.
inline std::uint32_t rank_at(const Model& model, std::uint32_t position) {
  return model.rank_order.empty() ? position : model.rank_order[position];
}

}  // namespace shunt::schedule
