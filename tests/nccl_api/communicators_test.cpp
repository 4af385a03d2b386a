// Making, splitting and ending communicators.
#include <atomic>
#include <future>

#include "nccl_api/world.hpp"

namespace shunt::testing {
namespace {

using ::testing::Each;

ncclConfig_t non_blocking() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  return config;
}

std::pair<int, int> rank_and_count(ncclComm_t comm) {
  std::pair<int, int> answer;
  EXPECT_TRUE(ok(ncclCommUserRank(comm, &answer.first)));
  EXPECT_TRUE(ok(ncclCommCount(comm, &answer.second)));
  return answer;
}

TEST(NcclInit, RanksOnThreadsJoinWorkAndLeave) {
  const ncclUniqueId id = new_id();
  World(3).on_threads([&](int rank, ncclComm_t& comm) {
    ASSERT_TRUE(ok(ncclCommInitRank(&comm, 3, id, rank)));
    EXPECT_EQ(rank_and_count(comm), std::pair(rank, 3));
    EXPECT_EQ(state_of(comm), ncclSuccess);
    int sum = 0;
    EXPECT_TRUE(ok(ncclAllReduce(&rank, &sum, 1, ncclInt, ncclSum, comm, nullptr)));
    EXPECT_EQ(sum, 3);
    EXPECT_TRUE(ok(ncclCommFinalize(comm)));
    EXPECT_EQ(state_of(comm), ncclSuccess);
    EXPECT_TRUE(ok(ncclCommDestroy(comm)));
  });
}

TEST(NcclInit, ScalableTakesSeveralIds) {
  std::array ids{new_id(), new_id()};
  World world(3);
  ASSERT_TRUE(ok(world.in_group(
      [&](int rank, ncclComm_t& comm) { return ncclCommInitRankScalable(&comm, 3, rank, 2, ids.data(), nullptr); })));
  EXPECT_THAT(world.sums(), Each(6));
}

TEST(NcclInit, NonBlockingIsInProgressUntilAllHaveCome) {
  const ncclUniqueId id = new_id();
  ncclConfig_t config = non_blocking();
  World world(2);
  EXPECT_EQ(ncclCommInitRankConfig(&world[0], 2, id, 0, &config), ncclInProgress);
  EXPECT_EQ(state_of(world[0]), ncclInProgress);
  EXPECT_TRUE(fails(ncclBcast(nullptr, 0, ncclInt, 0, world[0], nullptr), ncclInvalidUsage, "in progress"));
  EXPECT_TRUE(fails(ncclCommDestroy(world[0]), ncclInvalidUsage, "in progress"));
  EXPECT_EQ(ncclCommInitRankConfig(&world[1], 2, id, 1, &config), ncclInProgress);
  for (const int rank : {0, 1}) ASSERT_TRUE(ok(state_after(ncclInProgress, world[rank])));
  EXPECT_THAT(world.sums(), Each(3));
}

TEST(NcclInit, AFailureIsReturnedOrPolled) {
  const ncclUniqueId never_created{};
  World world(1);
  EXPECT_NE(ncclCommInitRank(&world[0], 2, never_created, 0), ncclSuccess);
  EXPECT_EQ(world[0], nullptr);
  ncclConfig_t config = non_blocking();
  EXPECT_EQ(ncclCommInitRankConfig(&world[0], 2, never_created, 0, &config), ncclInProgress);
  EXPECT_NE(state_after(ncclInProgress, world[0]), ncclSuccess);
  EXPECT_TRUE(ok(ncclCommDestroy(world[0])));
}

TEST(NcclSplit, OneThreadSplitsAllRanksTwiceInAGroup) {
  World world = World::joined(3);
  World reversed(3);
  World without_first(3);
  ASSERT_TRUE(ok(world.in_group([&](int rank, ncclComm_t comm) {
    EXPECT_TRUE(ok(ncclCommSplit(comm, 5, -rank, &reversed[rank], nullptr)));
    return ncclCommSplit(comm, rank == 0 ? NCCL_SPLIT_NOCOLOR : 0, 0, &without_first[rank], nullptr);
  })));
  EXPECT_EQ(rank_and_count(reversed[0]), std::pair(2, 3));
  EXPECT_EQ(without_first[0], nullptr);
  EXPECT_EQ(rank_and_count(without_first[2]), std::pair(1, 2));
  EXPECT_THAT(world.sums(), Each(6));
  for (const int rank : {0, 1, 2}) EXPECT_TRUE(ok(ncclCommDestroy(world[rank])));
  EXPECT_THAT(reversed.sums(), Each(6));
}

TEST(NcclSplit, ANonBlockingParentIsInProgressMeanwhile) {
  const ncclUniqueId id = new_id();
  ncclConfig_t config = non_blocking();
  World world(2);
  ncclGroupStart();
  for (const int rank : {0, 1}) ncclCommInitRankConfig(&world[rank], 2, id, rank, &config);
  EXPECT_EQ(ncclGroupEnd(), ncclInProgress);
  for (const int rank : {0, 1}) ASSERT_TRUE(ok(state_after(ncclInProgress, world[rank])));

  World children(2);
  EXPECT_EQ(ncclCommSplit(world[0], 0, 0, &children[0], nullptr), ncclInProgress);
  EXPECT_EQ(state_of(world[0]), ncclInProgress);
  EXPECT_EQ(ncclCommSplit(world[1], 0, 0, &children[1], nullptr), ncclInProgress);
  for (const int rank : {0, 1}) ASSERT_TRUE(ok(state_after(ncclInProgress, children[rank])));
  EXPECT_THAT(children.sums(), Each(3));
  EXPECT_THAT(world.sums(), Each(3));
}

TEST(NcclAbort, ReleasesACallThatBlocksOnAnotherThreadAndReachesThePeer) {
  World world = World::joined(2);
  int value = 0;
  // The group's send tells this thread that the group is running; its collective then waits for ever.
  auto blocked = std::async(std::launch::async, [&, comm = world[0]] {
    const int signal = 1;
    ncclGroupStart();
    ncclSend(&signal, 1, ncclInt, 1, comm, nullptr);
    ncclAllReduce(&value, &value, 1, ncclInt, ncclSum, comm, nullptr);
    return fails(ncclGroupEnd(), ncclRemoteError, "abort");
  });
  int signal = 0;
  ASSERT_TRUE(ok(ncclRecv(&signal, 1, ncclInt, 0, world[1], nullptr)));
  EXPECT_TRUE(ok(ncclCommAbort(world[0])));
  EXPECT_TRUE(blocked.get());
  EXPECT_TRUE(fails(state_after(ncclSuccess, world[1]), ncclRemoteError, "rank 0"));
}

TEST(NcclAbort, ReleasesAnInitThatWaitsForAPeer) {
  const ncclUniqueId id = new_id();
  World world(2);
  auto blocked = std::async(std::launch::async,
                            [&] { return fails(ncclCommInitRank(&world[0], 2, id, 0), ncclRemoteError, "aborted"); });
  while (std::atomic_ref(world[0]).load() == nullptr) std::this_thread::yield();
  EXPECT_TRUE(ok(ncclCommAbort(std::atomic_ref(world[0]).load())));
  EXPECT_TRUE(blocked.get());
  // The peer that comes late either fails to join or hears of the abort just after.
  if (ncclCommInitRank(&world[1], 2, id, 1) == ncclSuccess) {
    EXPECT_EQ(state_after(ncclSuccess, world[1]), ncclRemoteError);
  }
}

}  // namespace
}  // namespace shunt::testing
