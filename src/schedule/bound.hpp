// The bound that link prices prove. Give each link a price for a byte. Any way to carry out the tasks pays at least the
// cheapest trees' and paths' cost, and in a nanosecond the links can earn at most the sum of price times rate.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fabric/arborescence.hpp"
#include "schedule/certificate.hpp"

namespace shunt::schedule {

/// A fabric as one task's ranks see it.
struct TaskGraphs {
  /// Throws if they cannot all reach each other.
  TaskGraphs(const fabric::Fabric& fabric, const Task& task);

  fabric::Graph forward;
  fabric::Graph backward;
};

/// The cheapest ways to carry one task's blocks under some prices.
struct Cheapest {
  Cheapest(const Task& task, const TaskGraphs& graphs, std::span<const double> prices);

  std::optional<fabric::Arborescences> spreading;
  std::optional<fabric::Arborescences> gathering;  ///< In the backward graph.
  std::vector<fabric::Paths> paths;                ///< In an all-to-all, from each rank.
  std::uint32_t root = 0;                          ///< In an all-reduce, the cheapest.
  double cost = 0;                                 ///< Of the whole task.
};

/// What the links can earn in a nanosecond.
double income(const fabric::Fabric& fabric, std::span<const double> prices);

/// No schedules of trees and paths carry out all the certificate's tasks in less time. 0 if the prices prove nothing.
double least_nanoseconds(const Certificate& certificate);

}  // namespace shunt::schedule
