#include "cli/bench/sweep.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "cli/bench/sweep_report.hpp"
#include "cli/bench/workload.hpp"

namespace shunt::cli {
namespace {

std::uint64_t next_size(std::uint64_t bytes, const BenchOptions& options) {
  return options.step_factor > 1 ? std::max<std::uint64_t>(bytes * options.step_factor, 1) : bytes + options.step_bytes;
}

class Sweep {
 public:
  Sweep(const BenchOptions& options, Backend& backend)
      : options_(options),
        backend_(backend),
        inputs_(make_buffers(options.max_bytes, backend)),
        outputs_(make_buffers(options.max_bytes, backend)) {}

  Row measure(const Case& what) {
    // A send and a receive cannot share a buffer, so sendrecv's second half repeats its first.
    return {what, measure(what, inputs_), measure(what, what.collective == Collective::send ? inputs_ : outputs_)};
  }

 private:
  Measurement measure(const Case& what, const Buffers& inputs) {
    const Team team(what, backend_, inputs, outputs_);
    return {average(time_calls(team)), check(team)};
  }

  /// This process's seconds for each call. In place, the values drift from one call to the next, and are not checked.
  double time_calls(const Team& team) {
    const Groups groups = team.groups(options_.calls_per_group);
    const int passes = std::max(backend_.place().graph_launches, 1);
    team.reset();
    backend_.prepare(groups, 1, options_.warmup_iterations)();
    const Calls calls = backend_.prepare(groups, options_.iterations, passes);
    backend_.run(barrier());
    const Instant start = Clock::now();
    calls();
    return to_seconds(Clock::now() - start) / options_.iterations / passes / options_.calls_per_group;
  }

  double average(double seconds) {
    if (options_.average == Average::rank_zero)
      return backend_.combine(backend_.rank() == 0 ? seconds : 0, ReduceOp::sum);
    const int processes = backend_.size() / backend_.local_ranks();
    if (options_.average == Average::mean) return backend_.combine(seconds, ReduceOp::sum) / processes;
    return backend_.combine(seconds, options_.average == Average::min ? ReduceOp::min : ReduceOp::max);
  }

  std::optional<std::uint64_t> check(const Team& team) {
    if (options_.checks == 0) return std::nullopt;
    const Calls one_call = backend_.prepare(team.groups(), 1, 1);
    std::uint64_t wrong = 0;
    for (int call = 0; call < options_.checks; ++call) {
      team.reset();
      one_call();
      wrong += team.count_wrong();
    }
    return total_wrong(wrong, backend_);
  }

  const BenchOptions& options_;
  Backend& backend_;
  Buffers inputs_;
  Buffers outputs_;
};

}  // namespace

std::uint64_t run_sweep(const std::vector<Case>& cases, const BenchOptions& options, Backend& backend) {
  Sweep sweep(options, backend);
  SweepReport report(options, backend);
  for (Case what : cases) {
    for (std::int64_t cycle = 0; options.cycles == 0 || cycle < options.cycles; ++cycle) {
      for (std::uint64_t bytes = options.min_bytes; bytes <= options.max_bytes; bytes = next_size(bytes, options)) {
        what.requested_bytes = bytes;
        report.add(sweep.measure(what));
      }
    }
  }
  report.finish();
  return report.wrong();
}

}  // namespace shunt::cli
