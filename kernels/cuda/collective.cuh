// Takes one block through one collective.
#pragma once

#include "device_kernels/agreement.cuh"
#include "device_kernels/lane.cuh"

namespace shunt::cuda {

class CollectiveDirector {
 public:
  using Arguments = device::CollectiveArguments;

  SHUNT_DEVICE void start(const Arguments& call) {
    started_ = nanoseconds();
    // The watch reads the board too, and so both share one trip across the bus.
    const std::uint64_t ballot = peek(&call.job.board->ballot);
    watch_.start(call.job, call.signature);
    newest_ballot_ = ballot;
    stage_ = Stage::plan;
    copying_ = false;
    runs_context_round_ = call.context_program.size != 0 && block_index() + 1 == block_count();
    const device::Scaling& scaling = call.scaling;
    formula = {elements_of(call.type), static_cast<ReduceOp>(call.op), scaling.factor,
               scaling.input_divisor,  scaling.output_divisor,         call.encoding,
               watch_.position.call};
    if (scaling.device_factor != nullptr && !watch_.failed()) {
      formula.factor = load_element(static_cast<const std::byte*>(scaling.device_factor), formula.elements.width);
    }
  }

  SHUNT_DEVICE void direct(const Arguments& call) {
    if (watch_.failed()) {
      watch_.report_fault(call.job);
      task.kind = Task::Kind::stop;
    } else if (stage_ < Stage::run) {
      prepare(call);
    } else if (stage_ == Stage::run) {
      const bool done = lane_.done();
      watch_.note(call.job, done || lane_.progress(call, task, watch_));
      if (done) divide_output(call);
    } else {
      leave(call);
    }
  }

  Task task;
  Formula formula;

 private:
  enum class Stage : std::uint8_t { plan, program, context_program, run, leave };

  /// The record in device memory; or null, after setting the task that copies it there. Blocks that copy at the same
  /// time write the same bytes.
  SHUNT_DEVICE const std::byte* mirror(const device::Job& job, const device::Reference& record) {
    std::byte* copy = job.mirror + record.offset;
    std::uint64_t* id = &reinterpret_cast<device::Stamp*>(copy)->id;
    if (copying_) release(id, record.id);
    copying_ = !copying_ && acquire(id) != record.id;
    if (!copying_) return copy;
    constexpr std::size_t kSkip = sizeof(device::Stamp);
    task.set({copy + kSkip, nullptr, job.arena + record.offset + kSkip, nullptr, record.size - kSkip, Scale::none});
    return nullptr;
  }

  SHUNT_DEVICE void prepare(const Arguments& call) {
    if (stage_ == Stage::plan) wanted_ = call.job.state->plan;
    const std::byte* record = wanted_.size != 0 ? mirror(call.job, wanted_) : nullptr;
    if (copying_) return;
    if (stage_ == Stage::plan) {
      plan_ = reinterpret_cast<const device::PlanRecord*>(record);
      wanted_ = select_program(call, plan_);
      stage_ = Stage::program;
      return;
    }
    const auto* program = reinterpret_cast<const device::ProgramRecord*>(record);
    if (stage_ == Stage::program) program_ = program;
    if (stage_ == Stage::program && runs_context_round_) {
      wanted_ = call.context_program;
      stage_ = Stage::context_program;
      return;
    }
    begin_lane(call, *program);
  }

  [[nodiscard]] SHUNT_DEVICE bool carries_context(const Arguments& call) const {
    return call.job.adapts != 0 && (call.context_program.size != 0 ? runs_context_round_ : block_index() == 0);
  }

  SHUNT_DEVICE void begin_lane(const Arguments& call, const device::ProgramRecord& program) {
    Assignment assignment{&program, 0, wire::kContextLane, {0, 0}, nullptr, Scale::none};
    if (runs_context_round_) {
      split_.assign(program, plan_, 0, 1, 1);
      assignment.lane = split_.lane_of(0);
    }
    const std::uint32_t data_blocks = block_count() - (call.context_program.size != 0 ? 1 : 0);
    split_.assign(*program_, plan_, call.bytes, call.job.bytes_per_block, data_blocks);
    stage_ = runs_context_round_ || block_index() < split_.blocks() ? Stage::run : Stage::leave;
    if (stage_ == Stage::leave) return;
    if (!runs_context_round_) {
      const wire::Portion portion = split_.portion_of(block_index());
      assignment.lane = split_.lane_of(block_index());
      assignment.queue = block_index();
      assignment.stretch = wire::cut({0, call.block_bytes}, portion.begin, portion.end);
    }
    if (formula.op == ReduceOp::premul_sum) assignment.input_scale = Scale::by_factor;
    if (formula.input_divisor != 1) assignment.input_scale = Scale::by_input_divisor;
    if (carries_context(call)) {
      contribute(call.job, newest_ballot_, context_);
      assignment.context = &context_;
    }
    stretch_ = assignment.stretch;
    lane_.start(call, assignment, program_->hash + call.job.state->epoch, watch_);
  }

  SHUNT_DEVICE void divide_output(const Arguments& call) {
    stage_ = Stage::leave;
    if (formula.output_divisor == 1 || stretch_.size == 0) return;
    std::byte* output = call.output + stretch_.offset;
    task.set({output, nullptr, output, nullptr, stretch_.size, Scale::by_output_divisor});
  }

  SHUNT_DEVICE void leave(const Arguments& call) {
    device::State& state = *call.job.state;
    state.block_finish[block_index()] = greater(nanoseconds(), started_ + 1) - started_;
    if (carries_context(call)) state.merged.assign(context_);
    task.kind = Task::Kind::stop;
    if (!is_last_to_finish(call.job)) return;
    conclude(call, *program_, split_);
    end_kernel(call.job);
  }

  Watch watch_;
  Stage stage_;
  bool copying_;
  bool runs_context_round_;
  std::uint64_t started_;
  std::uint64_t newest_ballot_;
  device::Reference wanted_;
  const device::PlanRecord* plan_;
  const device::ProgramRecord* program_;
  wire::Stretch stretch_;
  Split split_;
  wire::Context context_;
  Lane lane_;
};

}  // namespace shunt::cuda
