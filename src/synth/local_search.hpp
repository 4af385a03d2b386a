// The engine for large fabrics and for repairs. It needs neither a symmetry nor a linear programme, holds a valid
// solution at every moment, and touches only the edges on rows that are over. It proves nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "synth/effort.hpp"
#include "synth/path_moves.hpp"
#include "synth/tree_moves.hpp"
#include "synth/weight_moves.hpp"

namespace shunt::synth {

class LocalSearch {
 public:
  /// Keeps the references. It aims at the effort's goal for `bound`.
  LocalSearch(const Problem& problem, const Reduction& reduction, RoutePool& routes, const Bound& bound,
              const Effort& effort);

  enum class Habit : std::uint8_t {
    thrifty,  ///< Trees spare the slow links.
    shallow,  ///< Trees are as low as the fabric allows.
  };

  /// One of these two comes first, and runs to its end whatever the deadline.
  /// A task of one block starts with at most `most_trees` columns, and every other commodity with one.
  void grow(Habit habit, std::uint32_t most_trees);
  /// Edges and paths with the empty route are replaced.
  void resume(std::vector<Column> columns);

  /// Moves edges and weights until that stops paying. Returns whether the search is over: at its goal or deadline.
  bool settle();
  /// Whether the best time has closed a fair part of the way from `nanoseconds` to the goal. If so, it replaces that.
  bool has_gained_on(double& nanoseconds) const;
  /// These two give it more freedom: a further level of depth, and further columns.
  void deepen() { ++most_height_; }
  void split();

  [[nodiscard]] const Solution& best() const { return best_; }
  /// Prices that are high where the search was held up.
  [[nodiscard]] std::vector<double> prices() const;

 private:
  template <typename Visit>
  void for_each_tree(Column& column, Visit visit);
  [[nodiscard]] double bytes_of(const Column& column) const;
  [[nodiscard]] std::vector<Column> plan_columns(std::uint32_t most_trees) const;
  void place_path(Column& column);
  void mend(Column& column);
  void finish_start();
  void move_edges();
  void move_weights();
  void keep_if_best();
  void average_prices();

  const Problem& problem_;
  const Reduction& reduction_;
  RoutePool& routes_;
  const Effort& effort_;
  double bound_nanoseconds_;
  double goal_nanoseconds_;
  double typical_level_per_byte_;  ///< Of the links that the bound prices.
  Congestion congestion_;
  TreeMoves trees_;
  PathMoves paths_;
  WeightMoves weights_;
  std::vector<double> mean_prices_;  ///< By row.
  std::vector<Column> columns_;
  std::uint32_t most_height_ = 0;
  std::uint64_t sweeps_ = 0;
  Solution best_;
};

}  // namespace shunt::synth
