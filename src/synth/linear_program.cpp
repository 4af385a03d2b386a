#include "synth/linear_program.hpp"

#include <ClpSimplex.hpp>
#include <algorithm>
#include <cmath>

namespace shunt::synth {

LinearProgram::LinearProgram() : simplex_(std::make_unique<ClpSimplex>()) {
  simplex_->setLogLevel(0);
  simplex_->scaling(0);  // Callers scale their rows, and Clp would do it again for each solve.
}

LinearProgram::~LinearProgram() = default;

int LinearProgram::add_constraint(double limit) {
  limits_.push_back(limit);
  return constraints() - 1;
}

void LinearProgram::add_variable(double cost, std::span<const Entry> entries) {
  pending_costs_.push_back(cost);
  for (const auto [row, coefficient] : entries) {
    pending_rows_.push_back(row);
    pending_coefficients_.push_back(coefficient);
  }
  pending_starts_.push_back(static_cast<int>(pending_rows_.size()));
}

void LinearProgram::add_pending() {
  if (const int known = simplex_->numberRows(); known < constraints()) {
    simplex_->resize(constraints(), simplex_->numberColumns());
    for (int row = known; row < constraints(); ++row) simplex_->setRowBounds(row, -COIN_DBL_MAX, limits_[row]);
  }
  if (pending_costs_.empty()) return;
  simplex_->addColumns(static_cast<int>(pending_costs_.size()), nullptr, nullptr, pending_costs_.data(),
                       pending_starts_.data(), pending_rows_.data(), pending_coefficients_.data());
  pending_costs_.clear();
  pending_starts_ = {0};
  pending_rows_.clear();
  pending_coefficients_.clear();
}

void LinearProgram::remove_variables(std::span<const int> variables) {
  add_pending();
  simplex_->deleteColumns(static_cast<int>(variables.size()), variables.data());
}

bool LinearProgram::solve(double seconds) {
  add_pending();
  simplex_->setMaximumWallSeconds(std::isfinite(seconds) ? std::max(seconds, 0.0) : -1);
  simplex_->primal();
  return simplex_->isProvenOptimal();
}

double LinearProgram::value(int variable) const { return simplex_->primalColumnSolution()[variable]; }
double LinearProgram::reduced_cost(int variable) const { return simplex_->dualColumnSolution()[variable]; }
double LinearProgram::dual(int constraint) const { return simplex_->dualRowSolution()[constraint]; }

}  // namespace shunt::synth
