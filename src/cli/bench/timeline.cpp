#include "cli/bench/timeline.hpp"

#include <array>
#include <utility>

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
        inputs_{make_buffers(what.bytes(), backend), make_buffers(what.bytes(), backend)},
        outputs_(make_buffers(what.bytes(), backend)),
        teams_{Team(what, backend, inputs_[0], outputs_, 0), Team(what, backend, inputs_[1], outputs_, 1)},
        calls_{backend.prepare(teams_[0].groups(), 1, 1), backend.prepare(teams_[1].groups(), 1, 1)} {
    for (const Team& team : teams_) team.reset();
  }

  std::uint64_t run() {
    TimelineReport report(case_, options_, backend_);
    for (int call = 0; call < options_.warmup_iterations; ++call) calls_[1]();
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
  Sample measure(std::uint64_t call) {
    const std::size_t turn = call % teams_.size();
    if (options_.duration_seconds) write_stop_flags(inputs_.at(turn));
    const Duration since_epoch = std::chrono::system_clock::now().time_since_epoch();
    const Instant start = Clock::now();
    calls_.at(turn)();
    Sample sample{call, to_seconds(since_epoch), to_seconds(start - start_), to_seconds(Clock::now() - start), {}};
    finished_ =
        options_.duration_seconds ? stop_flag() != 0 : call + 1 == static_cast<std::uint64_t>(options_.iterations);
    if (options_.checks > 0) sample.wrong = count_wrong(teams_.at(turn));
    return sample;
  }

  [[nodiscard]] std::uint64_t count_wrong(const Team& team) const {
    if (!options_.duration_seconds) return team.count_wrong();
    const bool flag_is_valid = stop_flag() == 0 || stop_flag() == encode(1, case_.type);
    return team.count_wrong(case_.count() - 1) + (flag_is_valid ? 0 : 1);
  }

  // Ranks must stop at the same call without a message to agree on it. So the last element of the sum is a flag, to
  // which rank 0 gives 1 when its time is up.
  void write_stop_flags(const Buffers& inputs) const {
    bool stop = backend_.rank() == 0 && to_seconds(Clock::now() - start_) >= options_.duration_seconds;
    for (const Buffer& input : inputs) {
      const std::uint64_t flag = encode(std::exchange(stop, false) ? 1 : 0, case_.type);
      std::memcpy(input.on_host() + flag_offset(), &flag, size_of(case_.type));
      input.upload(flag_offset(), size_of(case_.type));
    }
  }

  [[nodiscard]] std::uint64_t stop_flag() const {
    std::uint64_t flag = 0;
    outputs_.front().download(flag_offset(), size_of(case_.type));
    std::memcpy(&flag, outputs_.front().on_host() + flag_offset(), size_of(case_.type));
    return flag;
  }

  [[nodiscard]] std::size_t flag_offset() const { return case_.bytes() - size_of(case_.type); }

  const Case& case_;
  const BenchOptions& options_;
  Backend& backend_;
  std::array<Buffers, 2> inputs_;
  Buffers outputs_;
  std::array<Team, 2> teams_;
  std::array<Calls, 2> calls_;
  Instant start_;
  bool finished_ = false;
};

}  // namespace

std::uint64_t run_timeline(const Case& what, const BenchOptions& options, Backend& backend) {
  return Timeline(what, options, backend).run();
}

}  // namespace shunt::cli
