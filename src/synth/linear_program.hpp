#pragma once

#include <memory>
#include <span>
#include <vector>

class ClpSimplex;

namespace shunt::synth {

/// Minimises over variables that are not negative, and starts each solve from the last. The one place that knows Clp.
class LinearProgram {
 public:
  struct Entry {
    int constraint;
    double coefficient;
  };

  LinearProgram();
  ~LinearProgram();
  LinearProgram(const LinearProgram&) = delete;
  LinearProgram& operator=(const LinearProgram&) = delete;

  /// Constraints and variables are numbered from 0 in order of adding. A constraint's sum may be at most `limit`.
  int add_constraint(double limit);
  [[nodiscard]] int constraints() const { return static_cast<int>(limits_.size()); }
  /// Each constraint may be named once.
  void add_variable(double cost, std::span<const Entry> entries);
  /// Later variables move up. The numbers are sorted.
  void remove_variables(std::span<const int> variables);

  /// Returns whether it found an optimum, within `seconds`. Only then do the others have a meaning.
  bool solve(double seconds);
  [[nodiscard]] double value(int variable) const;
  [[nodiscard]] double reduced_cost(int variable) const;
  /// How the optimum grows with the constraint's limit.
  [[nodiscard]] double dual(int constraint) const;

 private:
  void add_pending();

  std::unique_ptr<ClpSimplex> simplex_;
  std::vector<double> limits_;
  /// Clp copies its matrix for every addition, so they are handed over together.
  std::vector<double> pending_costs_;
  std::vector<int> pending_starts_{0};
  std::vector<int> pending_rows_;
  std::vector<double> pending_coefficients_;
};

}  // namespace shunt::synth
