#pragma once

#include <span>
#include <vector>

#include "synth/congestion.hpp"

namespace shunt::synth {

/// Moves weight between the columns of one commodity, from the dearer to the cheaper, as far as lowers the potential.
class WeightMoves {
 public:
  /// Keeps the references.
  WeightMoves(Congestion& congestion, const RoutePool& routes)
      : congestion_(congestion), routes_(routes), changes_(congestion.rows()) {}

  /// `bytes` are the commodity's. A column may be left with no weight.
  void balance(std::span<Column> columns, double bytes);

 private:
  [[nodiscard]] double slope_of(const Column& column) const;
  void tally(const Column& column, double sign);
  void shift(Column& from, Column& to, double bytes);

  Congestion& congestion_;
  const RoutePool& routes_;
  std::vector<double> changes_;  ///< In each row's count of edges. All zero between shifts.
  std::vector<std::uint32_t> touched_;
};

}  // namespace shunt::synth
