#include "schedule/symmetry.hpp"

#include <utility>

namespace shunt::schedule {
namespace {

std::uint32_t digit_of(std::uint32_t position, const Rotation& rotation) {
  return position / rotation.stride % rotation.count;
}

}  // namespace

Symmetry::Symmetry(std::uint32_t positions, std::vector<Rotation> rotations)
    : rotations_(std::move(rotations)), orbit_of_(positions) {
  for (const Rotation& rotation : rotations_) {
    flips_bits_ = flips_bits_ && rotation == Rotation{copies_, 2};
    copies_ *= rotation.count;
  }
  for (std::uint32_t position = 0; position < positions; ++position) {
    std::uint32_t lowest = position;
    for (const Rotation& rotation : rotations_) lowest -= digit_of(position, rotation) * rotation.stride;
    if (lowest == position) {
      orbit_of_[position] = representatives_.size();
      representatives_.push_back(position);
    } else {
      orbit_of_[position] = orbit_of_[lowest];
    }
  }
}

std::uint32_t Symmetry::shift(std::uint32_t position, std::uint32_t copy) const {
  if (flips_bits_) return position ^ copy;
  for (const Rotation& rotation : rotations_) {
    const std::uint32_t digit = digit_of(position, rotation);
    position += ((digit + copy) % rotation.count - digit) * rotation.stride;
    copy /= rotation.count;
  }
  return position;
}

std::uint32_t Symmetry::copy_between(std::uint32_t from, std::uint32_t to) const {
  if (flips_bits_) return from ^ to;
  std::uint32_t copy = 0;
  std::uint32_t weight = 1;
  for (const Rotation& rotation : rotations_) {
    copy += (digit_of(to, rotation) + rotation.count - digit_of(from, rotation)) % rotation.count * weight;
    weight *= rotation.count;
  }
  return copy;
}

}  // namespace shunt::schedule
