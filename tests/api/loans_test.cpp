// Large pieces that a rank reads straight from its peer's memory.
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <latch>

#include "api/trial.hpp"

namespace shunt::testing {
namespace {

constexpr std::array kLending{Collective::all_gather, Collective::all_to_all, Collective::broadcast};
constexpr std::size_t kLentCount = 70001;
constexpr std::size_t kSlicesOfALentPiece = 9;

bool may_read_processes() {
  int source = 0;
  int target = 0;
  const iovec from{&source, sizeof source};
  const iovec to{&target, sizeof target};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) > 0;
}

/// For the calling thread alone.
bool forbid_reading_processes() {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(Loans, GiveTheRightResultsThroughTheTrialsOfBothWays) {
  for (const int ranks : {2, 3}) {
    run_job({.ranks = ranks}, [](Communicator& communicator) {
      Checker checker(communicator);
      for (const Collective collective : kLending) {
        for (int call = 0; call < 24; ++call) checker.check_varied({.collective = collective, .count = kLentCount});
      }
    });
  }
}

TEST(Loans, ServeTheFirstStepOfAnyAlgorithm) {
  for (const char* algorithm : {"ring", "direct", "halving_doubling", "trivance", "tree"}) {
    run_job({.ranks = 4, .options = {{"SHUNT_ALGORITHM", algorithm}}}, [](Communicator& communicator) {
      for (const Collective collective : kLending) {
        for (const InPlace in_place : {InPlace::no, InPlace::yes, InPlace::on_odd_ranks})
          Checker(communicator).check({.collective = collective, .count = kLentCount, .in_place = in_place});
      }
    });
  }
}

TEST(Loans, GiveWayToSlicesWhereTheSystemRefusesThem) {
  if (!may_read_processes()) GTEST_SKIP() << "this system refuses all loans";
  run_job({.ranks = 2}, [](Communicator& communicator) {
    ASSERT_TRUE(communicator.rank() == 0 || forbid_reading_processes());
    Checker(communicator).check({.collective = Collective::all_gather, .count = kLentCount});
    const Status status = communicator.status();
    EXPECT_EQ(status.slices_sent >= kSlicesOfALentPiece, communicator.rank() == 0);
    EXPECT_GE(status.shared_memory_bytes_sent, kLentCount * sizeof(std::int32_t));
  });
}

TEST(Loans, NeverYieldWhatTheLenderWroteAfterItAborted) {
  std::latch overwritten(1);
  run_job({.ranks = 2, .options = {{"SHUNT_LOG", "off"}}}, [&](Communicator& communicator) {
    communicator.run(barrier());
    std::vector<std::int32_t> input(kLentCount, 1);
    std::vector<std::int32_t> output(2 * kLentCount);
    const Operation call = all_gather(input.data(), output.data(), kLentCount, DataType::int32);
    if (communicator.rank() == 1) {
      overwritten.wait();
      EXPECT_THROW(communicator.run(call), Error);
      return;
    }
    const std::uint64_t slices = communicator.status().slices_sent;
    const Request request = communicator.start(call);
    while (communicator.status().slices_sent == slices) std::this_thread::yield();
    communicator.abort();
    std::ranges::fill(input, -1);
    overwritten.count_down();
  });
}

}  // namespace
}  // namespace shunt::testing
