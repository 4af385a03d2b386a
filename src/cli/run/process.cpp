#include "cli/run/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace shunt::cli {
namespace {

std::vector<std::string> environment_with(std::vector<std::string> variables) {
  const auto name_in = [](std::string_view variable) { return variable.substr(0, variable.find('=')); };
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::ranges::count(variables, name_in(*variable), name_in) == 0) variables.emplace_back(*variable);
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

/// Carries errno from a child whose exec failed; a successful exec closes it. A Descriptor would not outlive the fork.
class ErrorPipe {
 public:
  ErrorPipe() {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) fail_system("create a pipe");
  }
  ErrorPipe(const ErrorPipe&) = delete;
  ErrorPipe& operator=(const ErrorPipe&) = delete;
  ~ErrorPipe() {
    for (const int end : ends_) {
      if (end >= 0) close(end);
    }
  }

  [[noreturn]] void exit_with(int number) { _exit(write(ends_[1], &number, sizeof number) > 0 ? 1 : 2); }

  /// 0 if the exec succeeded.
  int await_exec() {
    close(std::exchange(ends_[1], -1));
    int number = 0;
    return read(ends_[0], &number, sizeof number) == sizeof number ? number : 0;
  }

 private:
  std::array<int, 2> ends_{};
};

pid_t parent_of(const std::filesystem::path& process) {
  std::string line;
  std::getline(std::ifstream(process / "stat"), line);
  // The line is "PID (NAME) STATE PARENT ...", and the name may hold any character.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  fields >> state >> parent;
  return parent;
}

std::vector<pid_t> list_children() {
  std::vector<pid_t> children;
  if (siginfo_t ignored{}; waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) != 0) return children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto id = parse_integer(entry->path().filename().string());
    if (id && parent_of(entry->path()) == getpid()) children.push_back(static_cast<pid_t>(*id));
  }
  return children;
}

}  // namespace

LaunchError::LaunchError(const std::string& program, int number)
    : Error(ErrorCode::system, fmt::format("cannot run {}: {}", program, std::generic_category().message(number))),
      exit_status_(number == ENOENT ? 127 : 126) {}

pid_t fork_dependent(int signal) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail_system("start a process");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, signal);
  if (getppid() != parent) _exit(1);
  return 0;
}

pid_t spawn(const Launch& launch) {
  // The child of a process with threads must not allocate.
  std::vector<std::string> command = launch.command;
  std::vector<std::string> environment = environment_with(launch.variables);
  const std::vector<char*> arguments = null_terminated(command);
  const std::vector<char*> variables = null_terminated(environment);
  ErrorPipe errors;
  const pid_t child = fork_dependent(SIGKILL);
  if (child == 0) {
    if (!launch.reads_input) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    sigprocmask(SIG_SETMASK, &launch.blocked_signals, nullptr);
    execvpe(arguments.front(), arguments.data(), variables.data());
    errors.exit_with(errno);
  }
  if (const int number = errors.await_exec(); number != 0) throw LaunchError(command.front(), number);
  return child;
}

Reaper::Reaper() : inherited_(list_children()) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

Reaper::~Reaper() {
  // Each round hands us the next generation. A child's id cannot be reused before we reap it.
  for (bool found = true; found;) {
    std::vector<pid_t> children = list_children();
    std::erase_if(children, [&](pid_t child) { return std::ranges::count(inherited_, child) > 0; });
    std::erase_if(children, [](pid_t child) { return kill(child, SIGKILL) != 0; });
    for (const pid_t child : children) waitpid(child, nullptr, 0);
    found = !children.empty();
  }
}

int exit_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::string describe_end(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
}

}  // namespace shunt::cli
