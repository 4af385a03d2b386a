#include "cli/bench/timeline.hpp"

#include <array>

#include "base/clock.hpp"
#include "cli/bench/timeline_report.hpp"
#include "cli/bench/workload.hpp"

namespace shunt::cli {
namespace {

/// Calls alternate between two inputs. The output then never holds the right answer beforehand, and nothing has to be
/// written between calls, where it would make this rank late for the others.
class Timeline {
 public:
  Timeline(const Case& what, const BenchOptions& options, Backend& backend)
      : case_(what),
        options_(options),
        backend_(backend),
        inputs_{Buffer(what.bytes()), Buffer(what.bytes())},
        output_(what.bytes()),
        workloads_{make_workload(0), make_workload(1)} {
    for (const Workload& workload : workloads_) workload.reset();
  }

  std::uint64_t run() {
    TimelineReport report(case_, options_, backend_);
    for (int call = 0; call < options_.warmup_iterations; ++call) workloads_[1].run(backend_);
    backend_.run(barrier());
    start_ = Clock::now();
    std::uint64_t wrong = 0;
    for (std::uint64_t call = 0; !finished_; ++call) {
      const Sample sample = measure(call);
      wrong += sample.wrong.value_or(0);
      report.add(sample);
    }
    wrong = total_wrong(wrong, backend_);
    report.finish(wrong);
    return wrong;
  }

 private:
  [[nodiscard]] Workload make_workload(std::size_t turn) const {
    return {case_, {.rank = backend_.rank(), .input = inputs_.at(turn).data(), .output = output_.data(), .seed = turn}};
  }

  Sample measure(std::uint64_t call) {
    const std::size_t turn = call % workloads_.size();
    if (options_.duration_seconds) write_stop_flag(inputs_.at(turn));
    const Duration since_epoch = std::chrono::system_clock::now().time_since_epoch();
    const Instant start = Clock::now();
    workloads_.at(turn).run(backend_);
    Sample sample{call, to_seconds(since_epoch), to_seconds(start - start_), to_seconds(Clock::now() - start), {}};
    finished_ =
        options_.duration_seconds ? stop_flag() != 0 : call + 1 == static_cast<std::uint64_t>(options_.iterations);
    if (options_.checks > 0) sample.wrong = count_wrong(workloads_.at(turn));
    return sample;
  }

  [[nodiscard]] std::uint64_t count_wrong(const Workload& workload) const {
    if (!options_.duration_seconds) return workload.count_wrong();
    const bool flag_is_valid = stop_flag() == 0 || stop_flag() == encode(1, case_.type);
    return workload.count_wrong(case_.count() - 1) + (flag_is_valid ? 0 : 1);
  }

  // Ranks must stop at the same call without a message to agree on it. So the last element of the sum is a flag, to
  // which rank 0 gives 1 when its time is up.
  void write_stop_flag(const Buffer& input) const {
    const bool stop = backend_.rank() == 0 && to_seconds(Clock::now() - start_) >= options_.duration_seconds;
    const std::uint64_t flag = encode(stop ? 1 : 0, case_.type);
    std::memcpy(last_element(input), &flag, size_of(case_.type));
  }

  [[nodiscard]] std::uint64_t stop_flag() const {
    std::uint64_t flag = 0;
    std::memcpy(&flag, last_element(output_), size_of(case_.type));
    return flag;
  }

  [[nodiscard]] std::byte* last_element(const Buffer& buffer) const {
    return buffer.data() + case_.bytes() - size_of(case_.type);
  }

  const Case& case_;
  const BenchOptions& options_;
  Backend& backend_;
  std::array<Buffer, 2> inputs_;
  Buffer output_;
  std::array<Workload, 2> workloads_;
  Instant start_;
  bool finished_ = false;
};

}  // namespace

std::uint64_t run_timeline(const Case& what, const BenchOptions& options, Backend& backend) {
  return Timeline(what, options, backend).run();
}

}  // namespace shunt::cli
