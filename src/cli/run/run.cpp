// `shunt run` is two processes: the launcher, which the user started, and its child the supervisor, which starts the
// ranks. Either can be killed without warning, and the other then ends the ranks and everything that they started.
#include "cli/run/run.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "cli/run/process.hpp"
#include "cli/run/signals.hpp"
#include "shunt/communicator.hpp"
#include "terminal/output.hpp"

namespace shunt::cli {
namespace {

using namespace std::chrono_literals;

/// Time for the other ranks to report the failure in their own words.
constexpr Duration kGraceAfterFailure = 2s;
/// Time to act on a request to stop, such as by writing a checkpoint.
constexpr Duration kGraceAfterSignal = 10s;
constexpr Duration kGraceBeforeKill = 1s;

std::string to_hex(const UniqueId& id) {
  std::string text;
  for (const std::byte byte : id.bytes) text += fmt::format("{:02x}", static_cast<unsigned>(byte));
  return text;
}

class Supervisor {
 public:
  explicit Supervisor(const Signals& signals) : signals_(signals) {}

  void start(const RunOptions& options) {
    const std::string id = "SHUNT_ID=" + to_hex(UniqueId::create());
    const std::string size = fmt::format("SHUNT_SIZE={}", options.ranks);
    for (int rank = 0; rank < options.ranks; ++rank) {
      const Launch launch{.command = options.command,
                          .variables = {id, size, fmt::format("SHUNT_RANK={}", rank)},
                          .reads_input = rank == 0,
                          .blocked_signals = signals_.previous_mask()};
      running_.emplace(spawn(launch), rank);
    }
  }

  int wait() {
    while (!running_.empty()) {
      const std::optional<siginfo_t> signal = signals_.next(deadline_);
      if (!signal) {
        end_stragglers();
      } else if (signal->si_signo == Signals::launcher_died()) {
        return 1;
      } else if (signal->si_signo == SIGCHLD) {
        // Pending SIGCHLDs merge into the first, so its sender ended before the others.
        reap(signal->si_pid);
        while (reap(-1)) continue;
      } else {
        pass_on(*signal);
      }
    }
    return status_;
  }

 private:
  bool reap(pid_t which) {
    int wait_status = 0;
    const pid_t ended = waitpid(which, &wait_status, WNOHANG);
    const auto rank = running_.extract(ended);
    if (rank && wait_status != 0) record_failure(rank.mapped(), ended, wait_status);
    return ended > 0;
  }

  void record_failure(int rank, pid_t process, int wait_status) {
    const bool on_request = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == stop_signal_;
    // A killed process closes its connections before it can be reaped, so the ranks that it takes down may end first.
    const bool is_first_crash = WIFSIGNALED(wait_status) && !on_request && !std::exchange(has_crash_, true);
    if (status_ == 0 || is_first_crash) status_ = exit_status(wait_status);
    if (!deadline_) deadline_ = Clock::now() + kGraceAfterFailure;
    if (!on_request) print_error("rank {} (process {}) {}", rank, process, describe_end(wait_status));
  }

  void pass_on(const siginfo_t& signal) {
    if (!came_from_terminal(signal)) signal_ranks(signal.si_signo);
    if (!asks_to_stop(signal)) return;
    stop_signal_ = signal.si_signo;
    if (!deadline_) deadline_ = Clock::now() + kGraceAfterSignal;
  }

  void end_stragglers() {
    std::vector<int> ranks;
    ranks.reserve(running_.size());
    for (const auto& [process, rank] : running_) ranks.push_back(rank);
    std::ranges::sort(ranks);
    print_error("{} {}", terminated_ ? "killing" : "terminating", describe_ranks(ranks));
    stop_signal_ = std::exchange(terminated_, true) ? SIGKILL : SIGTERM;
    signal_ranks(stop_signal_);
    deadline_ = stop_signal_ == SIGKILL ? Instant::max() : Clock::now() + kGraceBeforeKill;
  }

  void signal_ranks(int number) const {
    for (const auto& [process, rank] : running_) kill(process, number);
  }

  const Signals& signals_;
  Reaper reaper_;
  std::map<pid_t, int> running_;  ///< The rank of each process that has not been reaped.
  std::optional<Instant> deadline_;
  int stop_signal_ = 0;
  bool terminated_ = false;
  bool has_crash_ = false;
  int status_ = 0;
};

int supervise(const RunOptions& options, const Signals& signals) {
  Supervisor supervisor(signals);
  try {
    supervisor.start(options);
  } catch (const LaunchError& error) {
    print_error("{}", error.what());
    return error.exit_status();
  }
  return supervisor.wait();
}

int wait_for_supervisor(pid_t supervisor, const Signals& signals) {
  int wait_status = 0;
  while (waitpid(supervisor, &wait_status, WNOHANG) == 0) {
    const siginfo_t signal = signals.next().value();
    if (signal.si_signo != SIGCHLD && !came_from_terminal(signal)) kill(supervisor, signal.si_signo);
  }
  if (WIFSIGNALED(wait_status)) print_error("the ranks' supervisor {}", describe_end(wait_status));
  return exit_status(wait_status);
}

}  // namespace

int run_ranks(const RunOptions& options) {
  const Signals signals;
  const Reaper reaper;
  const pid_t supervisor = fork_dependent(Signals::launcher_died());
  return supervisor == 0 ? supervise(options, signals) : wait_for_supervisor(supervisor, signals);
}

}  // namespace shunt::cli
