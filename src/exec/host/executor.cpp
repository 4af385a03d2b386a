#include "exec/executor.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/copy.hpp"

namespace shunt::exec {
namespace {

/// Whether the call's output would be gone from the caches before anything read it.
bool outgrows_caches(const Call& call, std::uint32_t ranks) {
  using enum Collective;
  const Operation& operation = *call.operation;
  const Collective collective = operation.collective;
  const std::uint64_t output = collective == reduce_scatter ? call.bytes / ranks : call.bytes;
  // In an all-to-all in place, the lines to write have just been read.
  if (is_in_place(operation, call.bytes)) return collective != all_to_all && output >= cache_of_a_rank();
  const bool has_large_input = collective == all_reduce || collective == all_to_all;
  return (has_large_input ? 2 : 1) * output >= cache_of_a_rank();
}

}  // namespace

void Executor::start(const Call& call) {
  const Operation& operation = *call.operation;
  begin(call);
  routine_ = nullptr;
  state_.input = preserve_input(call);
  state_.streams_output = outgrows_caches(call, state_.job.ranks);
  state_.arithmetic.start(operation, state_.job.ranks, converter_.encoding(), call.number);
  timed_ = call.timed;
  if (timed_) started_ = Clock::now();
  call.gateways != nullptr ? experts_.start(state_, call) : start_lanes(call);
}

const std::byte* Executor::preserve_input(const Call& call) {
  const Operation& operation = *call.operation;
  const bool swaps = operation.collective == Collective::all_to_all && call.program->swaps_blocks;
  const std::size_t size = swaps ? 0 : bytes_to_preserve(operation, state_.job.ranks);
  return static_cast<const std::byte*>(size == 0 ? operation.input
                                                 : std::memcpy(input_copy_.take(size), operation.input, size));
}

void Executor::start_lanes(const Call& call) {
  const auto shares = std::span(call.shares).first(call.program->program.lanes.size());
  const std::uint64_t total = std::accumulate(shares.begin(), shares.end(), std::uint64_t{0});
  unsigned __int128 sum = 0;
  Portion portion{0, 0};
  for (int lane = 0; lane < std::ssize(shares); ++lane) {
    finish_times_[lane] = {};
    if (shares[lane] == 0) continue;
    sum += shares[lane];
    portion = {portion.end, sum == total ? wire::kWhole : static_cast<std::uint32_t>(sum * wire::kWhole / total)};
    lanes_[lane].start(state_, *call.program, lane, lane, portion);
    running_.push_back(&lanes_[lane]);
  }
  if (running_.size() == 1 && Loans::suit(state_.job, call)) loans_.start(state_, call, *running_.front());
  // Lanes take turns at being served first, or the first would always look a little faster.
  if (running_.size() > 1)
    std::rotate(running_.begin(), running_.begin() + static_cast<int>(call.number % running_.size()), running_.end());
  if (call.context_program != nullptr) {
    LaneRun& run = lanes_[wire::kContextLane];
    run.start(state_, *call.context_program, call.context_program_lane, wire::kContextLane, {});
    running_.insert(running_.begin(), &run);
  }
}

bool Executor::flush() {
  return std::erase_if(state_.unflushed, [](link::Multiplexer* multiplexer) { return multiplexer->flush(); }) > 0;
}

bool Executor::progress_lanes() {
  bool moved = !loans_.done() && loans_.progress();
  for (LaneRun* lane : running_) {
    if (loans_.done() || lane->queue() == wire::kContextLane) moved |= lane->progress();
  }
  if (!experts_.done()) moved |= experts_.progress();
  const std::size_t finished = std::erase_if(running_, [&](const LaneRun* lane) {
    if (!lane->done()) return false;
    if (timed_ && lane->queue() != wire::kContextLane) finish_times_[lane->queue()] = Clock::now() - started_;
    return true;
  });
  if (finished > 0 && running_.empty()) finish_output();
  return moved || finished > 0;
}

// An eager send counts on room in its lane's queue. Where lanes share a connection, only the receiver can make it.
// Shared memory has so few slots that the credits of an earlier call can fill them too.
void Executor::absorb() {
  for (link::Multiplexer* multiplexer : program_->local) multiplexer->take_credits();
  for (link::Multiplexer* multiplexer : program_->shared) multiplexer->absorb();
  if (context_program_ == nullptr || lanes_[wire::kContextLane].done()) return;
  for (link::Multiplexer* multiplexer : context_program_->routes) multiplexer->absorb();
}

void Executor::finish_output() {
  loans_.finish();
  const Operation& operation = *state_.operation;
  if (!reduces(operation.collective)) return;
  if (operation.collective == Collective::reduce && operation.peer != static_cast<int>(state_.job.rank)) return;
  state_.arithmetic.finish(static_cast<std::byte*>(operation.output), operation.count * size_of(operation.type));
  converter_.finish();
}

std::vector<transport::Line> Executor::awaited() const {
  std::vector<transport::Line> lines;
  if (routine_ != nullptr) routine_->add_awaited(lines);
  loans_.add_awaited(lines);
  for (const LaneRun* lane : running_) lane->add_awaited(lines);
  experts_.add_awaited(lines);
  for (const link::Multiplexer* multiplexer : state_.unflushed) lines.push_back(multiplexer->line());
  return lines;
}

}  // namespace shunt::exec
