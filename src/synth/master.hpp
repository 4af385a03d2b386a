#pragma once

#include <optional>
#include <vector>

#include "synth/linear_program.hpp"
#include "synth/solution.hpp"

namespace shunt::synth {

/// A column with no more gain than this is not worth adding.
inline constexpr double kLeastGain = 1e-8;

/// The linear programme that mixes known columns so that the busiest row finishes soonest.
///
/// Each commodity has a *key* column, which takes the weight that its others leave. Those enter as their difference
/// from it, so a commodity needs no constraint until it has a second column. Most of an all-to-all's never do.
class Master {
 public:
  /// Keeps the references. `seeds` hold at least one column for each commodity. The optimum is near `unit_nanoseconds`.
  Master(const Reduction& reduction, const RoutePool& routes, std::vector<Column> seeds, double unit_nanoseconds);

  void add(Column column);
  /// The rest is valid only after this has returned a solution.
  std::optional<Solution> solve(double seconds);

  /// For a byte on a link of the row. The links earn 1 in a nanosecond.
  [[nodiscard]] double price(std::uint32_t row) const;
  /// Positive if the column would shorten the time.
  [[nodiscard]] double gain(const Column& column);
  /// Drops the dearest columns, once there are many for each constraint.
  void forget_useless_columns();

 private:
  static constexpr int kNoConstraint = -1;

  void tally(const Column& column, double sign);
  /// What was tallied, in units of time.
  std::vector<LinearProgram::Entry> take_tally();
  std::vector<LinearProgram::Entry> difference_from_key(const Column& column);

  const Reduction& reduction_;
  const RoutePool& routes_;
  double unit_nanoseconds_;
  LinearProgram program_;
  std::vector<Column> keys_;
  std::vector<int> constraint_of_;  ///< For each commodity.
  std::vector<Column> others_;      ///< The variables after the first, which is the time.
  std::vector<double> duals_;
  std::vector<double> tallied_bytes_;
  std::vector<std::uint32_t> tallied_rows_;
};

}  // namespace shunt::synth
