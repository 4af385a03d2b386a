#pragma once

#include <array>
#include <vector>

#include "exec/converter.hpp"
#include "exec/expert_run.hpp"
#include "exec/lane_run.hpp"
#include "exec/loans.hpp"
#include "exec/routine.hpp"

namespace shunt::exec {

/// Runs a communicator's collectives on host memory, one at a time. No method blocks.
class Executor {
 public:
  explicit Executor(const Job& job) : converter_(job) { state_.job = job; }

  /// This rank's contribution before `start`, and the agreed context once the call is done.
  wire::Context& context() { return state_.context; }

  /// The operation to put into the next Call, which has `number`: `given`, or a stand-in for it.
  const Operation& prepare(const Operation& given, std::uint64_t number) { return converter_.prepare(given, number); }
  /// Whether the given operation takes another Call, for which it is prepared again.
  [[nodiscard]] bool has_sequel() const { return converter_.has_sequel(); }
  /// What `call` points to must last until the call is done. After an exception no other call may start.
  void start(const Call& call);
  /// Likewise for a call that needs no `prepare`, and for which the routine was compiled.
  void start(const Call& call, Routine& routine) {
    begin(call);
    routine_ = &routine;
    routine.start(state_);
  }
  /// True if anything happened.
  bool progress() {
    bool moved = !state_.unflushed.empty() && flush();
    moved |= routine_ != nullptr ? routine_->progress(state_) : progress_lanes();
    if (!moved && !done()) absorb();
    return moved;
  }
  [[nodiscard]] bool done() const {
    return (routine_ != nullptr ? routine_->done() : running_.empty() && experts_.done()) && state_.unflushed.empty();
  }

  /// When each lane of a timed call finished, since the call started.
  [[nodiscard]] const std::array<Duration, wire::kMaxLanes>& finish_times() const { return finish_times_; }
  [[nodiscard]] const std::vector<link::Multiplexer*>& routes() const { return program_->routes; }
  /// The connections that the call is waiting for.
  [[nodiscard]] std::vector<transport::Line> awaited() const;

 private:
  void begin(const Call& call) {
    state_.operation = call.operation;
    state_.number = call.number;
    state_.header.call = static_cast<std::uint32_t>(call.number);
    state_.header.signature = call.signature;
    state_.header.plan = call.plan;
    program_ = call.program;
    context_program_ = call.context_program;
  }
  const std::byte* preserve_input(const Call& call);
  bool flush();
  bool progress_lanes();
  void start_lanes(const Call& call);
  void absorb();
  void finish_output();

  CallState state_;
  const BoundProgram* program_ = nullptr;
  const BoundProgram* context_program_ = nullptr;
  std::array<LaneRun, wire::kQueues> lanes_;
  std::vector<LaneRun*> running_;
  Routine* routine_ = nullptr;  ///< Runs in place of the lanes.
  Loans loans_;
  ExpertRun experts_;
  Arena input_copy_;
  Converter converter_;
  bool timed_ = false;
  Instant started_;
  std::array<Duration, wire::kMaxLanes> finish_times_{};
};

}  // namespace shunt::exec
