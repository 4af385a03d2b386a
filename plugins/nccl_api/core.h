// What the core module gives the shim beside the functions of shunt/nccl.h.
#pragma once

#include "shunt/nccl.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/// Records that the function `name` is not supported, and returns the code for that.
ncclResult_t ncclShuntRefuse(const char* name);
/// Not supported either, but it must still end its group, or the thread would stay in it for ever.
ncclResult_t ncclGroupSimulateEnd(void* estimate);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
