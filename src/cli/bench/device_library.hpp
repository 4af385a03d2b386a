#pragma once

#include <memory>
#include <vector>

#include "cli/bench/backend.hpp"
#include "cli/bench/cuda.hpp"

namespace shunt::cli {

/// This process's ranks, before they have joined a job.
struct DeviceRanks {
  [[nodiscard]] int count() const { return static_cast<int>(streams.size()); }
  [[nodiscard]] int first() const { return processes.rank() * count(); }
  [[nodiscard]] int total() const { return processes.size() * count(); }

  /// Has one rank in each process, on the host. It carries ids, barriers and figures, and none of the measured calls.
  Communicator processes;
  std::vector<std::unique_ptr<CudaStream>> streams;  ///< One for each rank.
};

/// What enqueues the measured calls on the ranks' streams.
class DeviceLibrary {
 public:
  virtual ~DeviceLibrary() = default;

  [[nodiscard]] virtual std::string description() const = 0;
  [[nodiscard]] virtual bool can_reduce(ReduceOp op) const { return op != ReduceOp::premul_sum; }
  [[nodiscard]] virtual std::optional<Status> status() const { return std::nullopt; }
  virtual void enqueue(const Groups& groups) = 0;
  /// Throws the failure of any call that has ended.
  virtual void check() const {}
  /// Ends the kernels that wait for a call which will never come.
  virtual void abort() noexcept {}
};

/// The ranks outlive the result.
std::unique_ptr<DeviceLibrary> join_shunt(DeviceRanks& ranks, const Options& options);
std::unique_ptr<DeviceLibrary> join_nccl(DeviceRanks& ranks);
/// For a job of one rank, where a collective is a copy: the device's own rate, to compare the others with.
std::unique_ptr<DeviceLibrary> open_copy(DeviceRanks& ranks);

}  // namespace shunt::cli
