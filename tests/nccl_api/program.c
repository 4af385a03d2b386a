// An ordinary NCCL program in C, which must work with either header: one thread drives three ranks.
#include <nccl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(sizeof(ncclUniqueId) == 128, "the id");
_Static_assert(sizeof(ncclResult_t) == 4 && sizeof(ncclDataType_t) == 4 && sizeof(ncclRedOp_t) == 4, "enums");
_Static_assert(ncclSystemError == 2 && ncclInvalidArgument == 4 && ncclRemoteError == 6 && ncclInProgress == 7,
               "codes");
_Static_assert(ncclInt == 2 && ncclHalf == 6 && ncclFloat == 7 && ncclBfloat16 == 9 && ncclFloat8e5m2 == 11, "types");
_Static_assert(ncclMax == 2 && ncclAvg == 4 && ncclScalarHostImmediate == 1, "ops");
_Static_assert(offsetof(ncclConfig_t, blocking) == 16 && offsetof(ncclConfig_t, netName) == 32, "the config");
#if NCCL_VERSION_CODE / 100 == 228
_Static_assert(sizeof(ncclConfig_t) == 80 && offsetof(ncclConfig_t, commName) == 48, "the config of 2.28");
#endif

enum { kRanks = 3 };

static void check(ncclResult_t result) {
  if (result == ncclSuccess) return;
  fprintf(stderr, "%s: %s\n", ncclGetErrorString(result), ncclGetLastError(NULL));
  exit(EXIT_FAILURE);
}

int main(void) {
  ncclUniqueId id;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  ncclComm_t comms[kRanks];
  check(ncclGetUniqueId(&id));
  check(ncclGroupStart());
  for (int rank = 0; rank < kRanks; ++rank) check(ncclCommInitRankConfig(&comms[rank], kRanks, id, rank, &config));
  check(ncclGroupEnd());

  float values[kRanks] = {3, 6, 12};
  check(ncclGroupStart());
  for (int rank = 0; rank < kRanks; ++rank) {
    check(ncclAllReduce(&values[rank], &values[rank], 1, ncclFloat, ncclAvg, comms[rank], NULL));
  }
  check(ncclGroupEnd());

  for (int rank = 0; rank < kRanks; ++rank) check(ncclCommDestroy(comms[rank]));
  printf("averages: %g %g %g\n", values[0], values[1], values[2]);
  return values[0] == 7 && values[1] == 7 && values[2] == 7 ? EXIT_SUCCESS : EXIT_FAILURE;
}
