#include "cli/run/signals.hpp"

#include <algorithm>

namespace shunt::cli {
namespace {

bool is_ignored(int number) {
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

timespec time_until(Instant deadline) {
  const std::chrono::nanoseconds left = std::max(deadline - Clock::now(), Duration{});
  return {left.count() / 1'000'000'000, left.count() % 1'000'000'000};
}

}  // namespace

Signals::Signals() {
  // While SIGCHLD is ignored, the kernel discards the statuses of children.
  std::signal(SIGCHLD, SIG_DFL);
  sigemptyset(&handled_);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, launcher_died()}) {
    if (!is_ignored(number)) sigaddset(&handled_, number);
  }
  // A closed standard error must not end the launcher before it has ended the ranks.
  sigset_t blocked = handled_;
  sigaddset(&blocked, SIGPIPE);
  sigprocmask(SIG_BLOCK, &blocked, &previous_);
}

std::optional<siginfo_t> Signals::next(std::optional<Instant> deadline) const {
  while (!deadline || Clock::now() < *deadline) {
    const timespec timeout = deadline ? time_until(*deadline) : timespec{};
    if (siginfo_t signal{}; sigtimedwait(&handled_, &signal, deadline ? &timeout : nullptr) > 0) return signal;
  }
  return std::nullopt;
}

bool came_from_terminal(const siginfo_t& signal) {
  return signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT);
}

bool asks_to_stop(const siginfo_t& signal) { return signal.si_signo != SIGUSR1 && signal.si_signo != SIGUSR2; }

}  // namespace shunt::cli
