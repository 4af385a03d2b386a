// Which instruction sets the kernels are built for. It must come before Highway's headers.
#pragma once

// Each instruction set costs a compilation of every kernel, and needs a machine to test it on. This leaves AVX2 and
// SSE4, or NEON, and plain C++. A file for which the build defines SHUNT_WITH_AVX512 gets that too.
#ifdef SHUNT_WITH_AVX512
#define SHUNT_DISABLED_ON_X86 (HWY_SSSE3 | HWY_AVX3_DL)
#else
#define SHUNT_DISABLED_ON_X86 (HWY_SSSE3 | HWY_AVX3 | HWY_AVX3_DL)
#endif
#define HWY_DISABLED_TARGETS (SHUNT_DISABLED_ON_X86 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
