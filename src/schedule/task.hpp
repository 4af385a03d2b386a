#pragma once

#include <cstdint>
#include <span>

#include "schedule/certificate.hpp"

namespace shunt::schedule {

/// Finding the cheapest trees takes memory in the square of the ranks.
inline constexpr std::size_t kMaxTaskRanks = 4096;
inline constexpr std::size_t kMaxTasks = 1024;

/// Throws unless the task is one that synthesis knows, on GPUs that the fabric has.
void check_task(const Task& task, const fabric::Fabric& fabric);

/// The sizes of a task's blocks. Under a demand matrix, the task's bytes are the mean of the ranks' send buffers.
class BlockSizes {
 public:
  /// Keeps a reference to the task's demand.
  explicit BlockSizes(const Task& task);

  /// Both are ranks. They count only under a demand matrix.
  [[nodiscard]] double bytes(std::uint32_t source, std::uint32_t destination) const {
    return demand_.empty() ? scale_ : scale_ * demand_[source * ranks_ + destination];
  }

 private:
  std::size_t ranks_;
  std::span<const double> demand_;
  double scale_;
};

}  // namespace shunt::schedule
