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
      : options_(options), backend_(backend), input_(options.max_bytes), output_(options.max_bytes) {}

  Row measure(const Case& what) {
    // A send and a receive cannot share a buffer, so sendrecv's second half repeats its first.
    std::byte* shared = what.collective == Collective::send ? input_.data() : output_.data();
    return {what, measure(what, input_.data()), measure(what, shared)};
  }

 private:
  Measurement measure(const Case& what, std::byte* input) {
    Workload::Setup setup{.rank = backend_.rank(), .input = input, .output = output_.data()};
    const Workload single(what, setup);
    setup.calls_per_group = options_.calls_per_group;
    return {average(time_calls(Workload(what, setup))), check(single)};
  }

  /// This rank's seconds for each call. In place, the values drift from one call to the next, and are not checked.
  double time_calls(const Workload& workload) {
    workload.reset();
    for (int call = 0; call < options_.warmup_iterations; ++call) workload.run(backend_);
    backend_.run(barrier());
    const Instant start = Clock::now();
    for (int call = 0; call < options_.iterations; ++call) workload.run(backend_);
    const double seconds = to_seconds(Clock::now() - start);
    return seconds / options_.iterations / options_.calls_per_group;
  }

  double average(double seconds) {
    if (options_.average == Average::rank_zero)
      return backend_.combine(backend_.rank() == 0 ? seconds : 0, ReduceOp::sum);
    if (options_.average == Average::mean) return backend_.combine(seconds, ReduceOp::sum) / backend_.size();
    return backend_.combine(seconds, options_.average == Average::min ? ReduceOp::min : ReduceOp::max);
  }

  std::optional<std::uint64_t> check(const Workload& workload) {
    if (options_.checks == 0) return std::nullopt;
    std::uint64_t wrong = 0;
    for (int call = 0; call < options_.checks; ++call) {
      workload.reset();
      workload.run(backend_);
      wrong += workload.count_wrong();
    }
    return total_wrong(wrong, backend_);
  }

  const BenchOptions& options_;
  Backend& backend_;
  Buffer input_;
  Buffer output_;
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
