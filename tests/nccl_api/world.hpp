#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "shunt/nccl.h"

namespace shunt::testing {

/// Set before main, while the process has one thread.
inline const bool kOnLoopback = setenv("NCCL_SOCKET_IFNAME", "lo", 1) == 0 && setenv("SHUNT_RAILS", "lo", 1) == 0 &&
                                setenv("SHUNT_TIMEOUT", "30", 1) == 0 && setenv("SHUNT_DEVICE", "none", 1) == 0;

inline ::testing::AssertionResult ok(ncclResult_t result) {
  if (result == ncclSuccess) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "result " << result << ": " << ncclGetLastError(nullptr);
}

inline ::testing::AssertionResult fails(ncclResult_t result, ncclResult_t expected, const std::string& cause) {
  const std::string text = ncclGetLastError(nullptr);
  if (result == expected && text.find(cause) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "result " << result << ": " << text;
}

inline ncclUniqueId new_id() {
  ncclUniqueId id{};
  EXPECT_TRUE(ok(ncclGetUniqueId(&id)));
  return id;
}

inline ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclNumResults;
  EXPECT_TRUE(ok(ncclCommGetAsyncError(comm, &state)));
  return state;
}

/// Polls until the state is another one, which it returns.
inline ncclResult_t state_after(ncclResult_t state, ncclComm_t comm) {
  while (state_of(comm) == state) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return state_of(comm);
}

/// The handles of all ranks of a job. Those still open at the end are aborted.
class World {
 public:
  /// Leaves the handles null, for the test to make.
  explicit World(int ranks) : comms_(ranks) {}
  World(World&&) = default;
  ~World() {
    for (ncclComm_t comm : comms_) ncclCommAbort(comm);
  }

  static World joined(int ranks) {
    World world(ranks);
    EXPECT_TRUE(ok(ncclCommInitAll(world.comms_.data(), ranks, nullptr)));
    return world;
  }

  [[nodiscard]] int size() const { return static_cast<int>(comms_.size()); }
  ncclComm_t& operator[](int rank) { return comms_.at(rank); }

  void on_threads(const std::function<void(int rank, ncclComm_t& comm)>& body) {
    std::vector<std::jthread> threads;
    threads.reserve(comms_.size());
    for (int rank = 0; rank < size(); ++rank) threads.emplace_back(body, rank, std::ref(comms_[rank]));
  }

  /// Makes one call for each rank on this thread, and returns the result of the group.
  ncclResult_t in_group(const std::function<ncclResult_t(int rank, ncclComm_t& comm)>& call) {
    EXPECT_TRUE(ok(ncclGroupStart()));
    for (int rank = 0; rank < size(); ++rank) EXPECT_TRUE(ok(call(rank, comms_[rank])));
    return ncclGroupEnd();
  }

  /// What each rank gets from a sum of 1 + rank.
  std::vector<int> sums() {
    std::vector<int> values(size());
    EXPECT_TRUE(ok(in_group([&](int rank, ncclComm_t comm) {
      values[rank] = 1 + rank;
      return ncclAllReduce(&values[rank], &values[rank], 1, ncclInt, ncclSum, comm, nullptr);
    })));
    return values;
  }

 private:
  std::vector<ncclComm_t> comms_;
};

}  // namespace shunt::testing
