#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shunt/communicator.hpp"

namespace shunt::cli {

/// The library under test, so that Shunt and MPI are measured by the same loop. Failures are thrown as Errors.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The library's name and version.
  [[nodiscard]] virtual std::string description() const = 0;
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  [[nodiscard]] virtual bool can_reduce(DataType type, ReduceOp op) const = 0;
  /// Absent for a library that has no plans to tell of.
  [[nodiscard]] virtual std::optional<Status> status() const = 0;

  virtual void run(const Operation& operation) = 0;
  virtual void run(const std::vector<Operation>& group) = 0;

  /// Combines a figure of every rank.
  double combine(double value, ReduceOp op) {
    double result = 0;
    run(all_reduce(&value, &result, 1, DataType::float64, op));
    return result;
  }
};

/// Both join the ranks that the launcher started.
std::unique_ptr<Backend> open_shunt(const Options& options);
std::unique_ptr<Backend> open_mpi();

}  // namespace shunt::cli

/// What the MPI module exports. The caller owns the result.
extern "C" SHUNT_API shunt::cli::Backend* shunt_create_mpi_backend();
