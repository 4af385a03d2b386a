// The device's part in agreement: what it contributes when a collective starts, and what follows once it has ended.
#pragma once

#include "device_kernels/selection.cuh"
#include "wire/demand.hpp"

namespace shunt::cuda {

/// Takes the host's newest ballot, by the rule of device::Board.
SHUNT_DEVICE void refresh_ballot(const device::Job& job) {
  device::State& state = *job.state;
  std::uint64_t number = acquire(&job.board->ballot);
#pragma unroll 1
  for (std::uint64_t held = 0; held != number; number = acquire(&job.board->ballot)) {
    held = number;
    release(&job.board->held, held);
    full_fence();
  }
  const auto& ballot = *reinterpret_cast<const device::Ballot*>(job.arena + static_cast<std::uint32_t>(number));
  state.ballot_number = number;
  state.ballot.epoch = ballot.epoch;
  state.ballot.plan = ballot.plan;
  state.ballot.context.assign(ballot.context);
}

SHUNT_DEVICE void contribute(const device::Job& job, std::uint64_t newest_ballot, wire::Context& context) {
  if (newest_ballot != job.state->ballot_number) refresh_ballot(job);
  context.assign(job.state->ballot.context);
  const device::Timing& timing = job.state->timing;
  wire::add_timing(context, timing.finish, static_cast<int>(timing.lanes), timing.in_step != 0);
  for (int word = 0; word < wire::word::kDemandWords; ++word) {
    if (job.state->demand[word] != 0) context.raise(wire::word::kDemand + word, job.state->demand[word]);
  }
}

/// A report is dropped if the host has fallen far behind. The kernel never waits for it.
SHUNT_DEVICE void report(const device::CollectiveArguments& call, std::uint64_t schedule, std::uint64_t next_epoch) {
  device::State& state = *call.job.state;
  device::Board& board = *call.job.board;
  if (state.reports_written - state.reports_read == device::kReports) state.reports_read = acquire(&board.reports_read);
  if (state.reports_written - state.reports_read == device::kReports) return;
  device::Report& next = board.reports[state.reports_written % device::kReports];
  next.call = state.calls;
  next.schedule = schedule;
  next.epoch = state.epoch;
  next.next_epoch = next_epoch;
  next.bytes = call.bytes;
  next.root = call.signature.root;
  next.type = call.type;
  next.timing.lanes = state.timing.lanes;
#pragma unroll 1
  for (std::uint32_t lane = 0; lane < state.timing.lanes; ++lane) next.timing.finish[lane] = state.timing.finish[lane];
  next.agreed.assign(state.agreed);
  release(&board.reports_written, ++state.reports_written);
}

SHUNT_DEVICE void record_timing(const device::CollectiveArguments& call, const device::ProgramRecord& program,
                                const Split& split) {
  device::State& state = *call.job.state;
  device::Timing& timing = state.timing;
  timing.lanes = call.job.adapts != 0 && call.bytes >= wire::kTimedBytes ? program.shares.count : 0;
  if (timing.lanes == 0) return;
  timing.in_step = call.context_program.size == 0;
#pragma unroll 1
  for (std::uint32_t block = 0; block < split.blocks(); ++block) {
    std::uint64_t& finish = timing.finish[split.lane_of(block)];
    finish = greater(block < timing.lanes ? 0 : finish, state.block_finish[block]);
  }
}

/// For the last block to finish. All ranks have merged the same context, so all switch plans here or none does.
SHUNT_DEVICE void conclude(const device::CollectiveArguments& call, const device::ProgramRecord& program,
                           const Split& split) {
  device::State& state = *call.job.state;
  bool is_news = state.timing.lanes > 0 || state.plan_tag != program.hash + state.epoch;
  state.plan_tag = program.hash + state.epoch;
  record_timing(call, program, split);
  state.agreed.assign(state.merged);
  const bool switches = state.ballot.epoch != state.epoch && state.agreed.is_unanimous();
  is_news |= switches || state.timing.lanes > 0 || wire::has_demand(state.agreed);
  for (std::uint64_t& word : state.demand) word = 0;
  if (is_news) report(call, program.hash, switches ? state.ballot.epoch : state.epoch);
  if (switches) {
    state.epoch = state.ballot.epoch;
    state.plan = state.ballot.plan;
    release(&call.job.board->in_force, state.ballot_number);
  }
  poke(&call.job.board->calls, ++state.calls);
}

}  // namespace shunt::cuda
