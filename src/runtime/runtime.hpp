#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/abort_signal.hpp"
#include "runtime/device_queue.hpp"
#include "runtime/engine.hpp"
#include "runtime/refusals.hpp"
#include "runtime/startup.hpp"
#include "runtime/witness.hpp"

namespace shunt::runtime {

/// One rank of a communicator: owns the parts and wires them together. Communicator documents the methods.
class Runtime {
 public:
  explicit Runtime(Startup startup);
  ~Runtime();

  [[nodiscard]] const control::Membership& membership() const { return membership_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Site& site() const { return catalog_.site(); }
  [[nodiscard]] transport::Switchboard& switchboard() { return control_.switchboard(); }
  [[nodiscard]] std::stop_token next_abort() const { return aborts_.next(); }
  /// True in a forked child, where the threads and connections are gone.
  [[nodiscard]] bool is_dead_copy() const { return forks_ != fork_count(); }

  void check(std::span<const Operation> group);
  std::shared_ptr<Ticket> start(std::vector<Operation> group);
  void run(const Operation& operation);
  void run(const std::vector<Operation>& group);
  [[nodiscard]] std::optional<int> device() const;
  [[nodiscard]] bool idle() const { return !device_ || device_->idle(); }
  void enqueue(std::span<const Operation> group, std::span<const Stream> streams);
  void abort();
  [[nodiscard]] std::optional<Error> error() const;

  void admit(const VerifiedPointer& verified) { catalog_.admit(verified); }
  void swap(Collective collective, const std::string& name);
  void set_rules(const std::vector<Rule>& rules);
  void set_attribute(const std::string& name, double value);
  [[nodiscard]] Status status() const;

 private:
  void accept(std::span<const Operation> group);
  void count_issued(std::span<const Operation> group, std::atomic<std::uint64_t>& collectives);
  void change_plan(adapt::Change change);
  void require_host_memory(const Operation& operation) const;
  template <typename Check>
  void check_with(std::span<const Operation> group, Check further);
  void open_device(std::unique_ptr<gpu::Device> device);
  void announce(const Error& error);
  void linger();
  /// As it stands, with no wait for a device's reports.
  [[nodiscard]] Status read_status() const;

  const int forks_ = fork_count();
  const Settings settings_;
  const control::Membership membership_;
  const Log log_;  ///< Speaks on rank 0 only, since all ranks would say the same.

  link::Traffic traffic_;
  observe::Recorder recorder_;
  control::ControlPlane control_;
  StatusBoard board_;
  Catalog catalog_;
  Steering steering_;
  const link::Network network_;
  Health health_;
  std::unique_ptr<DeviceQueue> device_;  ///< Outlives the plans, whose records lie in its memory.
  ScheduleTree tree_;
  PlanStore plans_;
  Monitor monitor_;
  Sequencer sequencer_;
  CollectiveQueue collectives_;
  TransferQueues transfers_;
  Witness witness_;
  Engine engine_;
  Refusals refusals_;
  AbortSignal aborts_;

  std::atomic<std::uint64_t> issued_ = 0;    ///< Collectives on the host.
  std::atomic<std::uint64_t> enqueued_ = 0;  ///< And on the device; a graph's count only once.
  std::atomic<std::uint64_t> lossy_ = 0;     ///< Operations on either. Each is two collectives.
};

}  // namespace shunt::runtime
