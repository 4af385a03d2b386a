// Each function passes its arguments on in the right places. The tests of the C++ API cover sizes and shapes.
#include "nccl_api/world.hpp"
#include "support/elements.hpp"

namespace shunt::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Values = std::vector<int>;

/// Rank r of three gives 10r + {1, 2, 3}. Returns each rank's output, which starts as zeros.
std::vector<Values> outputs_of(const std::function<ncclResult_t(int* input, int* output, ncclComm_t comm)>& call) {
  std::vector<Values> outputs(3, Values(3));
  World::joined(3).on_threads([&](int rank, ncclComm_t comm) {
    Values input{10 * rank + 1, 10 * rank + 2, 10 * rank + 3};
    EXPECT_TRUE(ok(call(input.data(), outputs[rank].data(), comm)));
    EXPECT_TRUE(ok(ncclCommDestroy(comm)));
  });
  return outputs;
}

TEST(NcclOperations, Reductions) {
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                return ncclAllReduce(input, output, 2, ncclInt, ncclSum, comm, nullptr);
              }),
              Each(Values{33, 36, 0}));
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                return ncclReduceScatter(input, output, 1, ncclInt, ncclMax, comm, nullptr);
              }),
              ElementsAre(Values{21, 0, 0}, Values{22, 0, 0}, Values{23, 0, 0}));
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                return ncclReduce(input, output, 3, ncclInt, ncclAvg, 1, comm, nullptr);
              }),
              ElementsAre(Values(3), Values{11, 12, 13}, Values(3)));
}

TEST(NcclOperations, BetweenAllRanks) {
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                return ncclAllGather(input, output, 1, ncclInt, comm, nullptr);
              }),
              Each(Values{1, 11, 21}));
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                return ncclAlltoAll(input, output, 1, ncclInt, comm, nullptr);
              }),
              ElementsAre(Values{1, 11, 21}, Values{2, 12, 22}, Values{3, 13, 23}));
}

TEST(NcclOperations, ToAndFromARoot) {
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                return ncclBroadcast(input, output, 2, ncclInt, 1, comm, nullptr);
              }),
              Each(Values{11, 12, 0}));
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                std::copy_n(input, 3, output);
                return ncclBcast(output, 3, ncclInt, 2, comm, nullptr);
              }),
              Each(Values{21, 22, 23}));
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                return ncclGather(input, output, 1, ncclInt, 2, comm, nullptr);
              }),
              ElementsAre(Values(3), Values(3), Values{1, 11, 21}));
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                return ncclScatter(input, output, 1, ncclInt, 2, comm, nullptr);
              }),
              ElementsAre(Values{21, 0, 0}, Values{22, 0, 0}, Values{23, 0, 0}));
}

TEST(NcclOperations, SendsAndReceivesOfAGroupProgressTogether) {
  EXPECT_THAT(outputs_of([](int* input, int* output, ncclComm_t comm) {
                ncclGroupStart();
                for (int peer = 0; peer < 3; ++peer) {
                  ncclRecv(output + peer, 1, ncclInt, peer, comm, nullptr);
                  ncclRecv(nullptr, 0, ncclInt, peer, comm, nullptr);
                  ncclSend(input + peer, 1, ncclInt, peer, comm, nullptr);
                  ncclSend(nullptr, 0, ncclInt, peer, comm, nullptr);
                }
                return ncclGroupEnd();
              }),
              ElementsAre(Values{1, 11, 21}, Values{2, 12, 22}, Values{3, 13, 23}));
}

TEST(NcclOperations, EveryTypeAndOpMeansWhatItDoesInNccl) {
  const std::array<std::pair<ncclRedOp_t, double>, 5> results{
      {{ncclSum, 8}, {ncclProd, 12}, {ncclMax, 6}, {ncclMin, 2}, {ncclAvg, 4}}};
  World world = World::joined(2);
  for (const DataType type : kAllTypes) {
    for (const auto& result : results) {
      std::array values{encode(type, 2), encode(type, 6)};
      ASSERT_TRUE(ok(world.in_group([&](int rank, ncclComm_t comm) {
        return ncclAllReduce(&values[rank], &values[rank], 1, static_cast<ncclDataType_t>(type), result.first, comm,
                             nullptr);
      })));
      EXPECT_THAT(values, Each(encode(type, result.second))) << name_of(type) << ", op " << result.first;
    }
  }
}

TEST(NcclOperations, APremultipliedSumMayBeDestroyedBeforeItsGroupEnds) {
  std::array values{3.0F, 5.0F};
  ASSERT_TRUE(ok(World::joined(2).in_group([&](int rank, ncclComm_t comm) {
    float factor = rank == 0 ? 0.5F : 10.0F;
    ncclRedOp_t op = ncclSum;
    EXPECT_TRUE(ok(ncclRedOpCreatePreMulSum(&op, &factor, ncclFloat, ncclScalarHostImmediate, comm)));
    factor = 0;
    EXPECT_TRUE(ok(ncclAllReduce(&values[rank], &values[rank], 1, ncclFloat, op, comm, nullptr)));
    return ncclRedOpDestroy(op, comm);
  })));
  EXPECT_THAT(values, Each(51.5F));
}

TEST(NcclOperations, OnlyTheOutermostGroupRunsAndCommunicatorsMayComeInAnyOrder) {
  std::array worlds{World::joined(2), World::joined(2)};
  worlds[0].on_threads([&](int rank, ncclComm_t /*comm*/) {
    std::array values{1, 10};
    ncclGroupStart();
    for (const int which : {rank, 1 - rank}) {
      ncclGroupStart();
      EXPECT_TRUE(ok(ncclAllReduce(&values[which], &values[which], 1, ncclInt, ncclSum, worlds[which][rank], nullptr)));
      EXPECT_TRUE(ok(ncclGroupEnd()));
    }
    EXPECT_THAT(values, ElementsAre(1, 10));
    EXPECT_TRUE(ok(ncclGroupEnd()));
    EXPECT_THAT(values, ElementsAre(2, 20));
  });
}

}  // namespace
}  // namespace shunt::testing
