// Starting and ending child processes.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "shunt/error.hpp"

namespace shunt::cli {

/// A program could not be started.
class LaunchError : public Error {
 public:
  LaunchError(const std::string& program, int number);
  /// 127 if it was not found and 126 otherwise, as in a shell.
  [[nodiscard]] int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

struct Launch {
  std::vector<std::string> command;
  std::vector<std::string> variables;  ///< As NAME=VALUE; they replace those of this process.
  bool reads_input = false;            ///< Otherwise standard input is empty.
  sigset_t blocked_signals{};
};

/// Starts a program, which is killed if the calling thread ends.
pid_t spawn(const Launch& launch);

/// Like fork, and the child gets `signal` when the calling thread ends.
pid_t fork_dependent(int signal);

/// While it lives, descendants that lose their parent become children of this process. Then it kills and reaps all.
class Reaper {
 public:
  Reaper();
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;
  ~Reaper();

 private:
  std::vector<pid_t> inherited_;  ///< Children of the program that this process was before an exec. They are spared.
};

/// What a shell makes of a status from waitpid.
int exit_status(int wait_status);
/// Such as "exited with status 3" or "was killed by signal 11 (Segmentation fault)".
std::string describe_end(int wait_status);

}  // namespace shunt::cli
