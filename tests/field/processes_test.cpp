// Forked workers, and limits on the process.
#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <latch>

#include "api/trial.hpp"
#include "support/throws.hpp"

namespace shunt::testing {
namespace {

/// Runs the library's static destructors, except where a sanitizer's own would blame the threads that the fork left
/// out.
[[noreturn]] void leave(int status) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  _exit(status);
#else
  std::exit(status);
#endif
}

/// A forked child, which ends with its owner at the latest.
class Child {
 public:
  explicit Child(const std::function<bool()>& body) {
    std::fflush(nullptr);
    id_ = fork();
    if (id_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    leave(body() ? 0 : 1);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ > 0 && kill(id_, SIGKILL) == 0) waitpid(id_, nullptr, 0);
  }

  int status() {
    int status = -1;
    waitpid(std::exchange(id_, -1), &status, 0);
    return status;
  }

 private:
  pid_t id_ = -1;
};

class Pipe {
 public:
  Pipe() { EXPECT_EQ(pipe(ends_.data()), 0); }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    for (const int end : ends_) close(end);
  }

  void send(const UniqueId& id) const { EXPECT_EQ(write(ends_[1], &id, sizeof id), sizeof id); }
  /// Returns early once no other process has the pipe.
  UniqueId receive() {
    close(std::exchange(ends_[1], -1));
    UniqueId id;
    std::ignore = read(ends_[0], &id, sizeof id);
    return id;
  }

 private:
  std::array<int, 2> ends_{};
};

bool is_refused(const std::function<void()>& call) {
  return ::testing::Value(call, throws_error(ErrorCode::invalid_usage, "forked child"));
}

TEST(Fork, WorkersThatComeAndGoDuringACallAreRefusedAndHarmNothing) {
  std::latch workers_have_ended(1);
  run_job({3, 2, 2}, [&](Communicator& communicator) {
    Checker(communicator).check({.count = 100'000});
    const Trial trial(communicator, {.count = 100'000});
    if (communicator.rank() != 0) workers_have_ended.wait();
    const Request request = communicator.start(trial.operation());
    for (int worker = 0; worker < 4 && communicator.rank() == 0; ++worker) {
      const auto use_and_destroy = [&] {
        const bool all_refused = is_refused([&] { request.wait(); }) && is_refused([&] { request.when_done([] {}); }) &&
                                 is_refused([&] { std::ignore = communicator.status(); });
        communicator.abort();
        const Communicator doomed = std::move(communicator);
        return all_refused;
      };
      EXPECT_EQ(Child(use_and_destroy).status(), 0);
    }
    if (communicator.rank() == 0) workers_have_ended.count_down();
    request.wait();
    EXPECT_TRUE(trial.verify());
    Checker(communicator).check({.count = 100'000});
  });
}

/// Joins as rank 1, forks a worker that lasts as long as `lifeline`, and is killed.
[[noreturn]] void die_before_a_worker(const JobShape& shape, const UniqueId& id, Pipe& lifeline) {
  Communicator communicator(id, 1, 2, options_of(shape, 1));
  Checker(communicator).check({.count = 100'000});
  communicator.run(barrier());
  if (fork() == 0) {
    lifeline.receive();
  } else {
    raise(SIGKILL);
  }
  _exit(0);
}

void expect_death_to_show(const JobShape& shape) {
  Pipe invitation;
  Pipe lifeline;
  const Child victim([&]() -> bool { die_before_a_worker(shape, invitation.receive(), lifeline); });
  const UniqueId id = loopback_id();
  invitation.send(id);
  Communicator communicator(id, 0, 2, options_of(shape, 0));
  const auto keep_calling = [&] {
    Checker(communicator).check({.count = 100'000});
    for (int call = 0; call < 2; ++call) communicator.run(barrier());
  };
  EXPECT_THAT(keep_calling, throws_error(ErrorCode::remote, "rank 1"));
}

// Each forks before it has a thread, as ThreadSanitizer requires of a child that starts threads.
TEST(Fork, AWorkerDoesNotHideItsParentsDeathWithinAHost) {
  expect_death_to_show({2, 0, 1, {{"NCCL_SOCKET_IFNAME", "lo"}}});
}
TEST(Fork, AWorkerDoesNotHideItsParentsDeathBetweenHosts) {
  expect_death_to_show({2, 1, 2, {{"NCCL_SOCKET_IFNAME", "lo"}}});
}

class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit lower{bytes, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &lower), 0);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST(SharedMemory, ThatIsShortGetsFewerSlots) {
  ::testing::internal::CaptureStderr();
  {
    const FileSizeLimit limit(600 << 10);
    run_job({2}, [](Communicator& communicator) { Checker(communicator).check({.count = 200'000}); });
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(SharedMemory, ThatCannotBeHadGivesWayToSocketsWithOneWarning) {
  ::testing::internal::CaptureStderr();
  {
    const FileSizeLimit limit(256 << 10);
    run_job({4}, [](Communicator& communicator) {
      Checker checker(communicator);
      for (const Collective collective : kEvenCollectives) {
        for (const std::size_t count : {1, 200'000}) checker.check_varied({.collective = collective, .count = count});
      }
    });
  }
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::MatchesRegex("[^\n]*sockets[^\n]*[0-9]+ bytes of shared memory[^\n]*ulimit -f[^\n]*\n"));
}

}  // namespace
}  // namespace shunt::testing
