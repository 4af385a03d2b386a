#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace shunt::kernels {

/// Gives this thread IEEE 754's default arithmetic for a while: round to nearest, keep subnormals, trap nothing.
///
/// Kernels run on the application's threads, and one that flushes subnormals (as any code linked with -ffast-math
/// does) would get other bits than its peers.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#if defined(__x86_64__)
  // Writing the register stalls the pipeline, so the usual case only reads it.
  DefaultFloatMode() : saved_(_mm_getcsr()) {
    if (was_changed()) _mm_setcsr(kDefaultMode);
  }
  ~DefaultFloatMode() {
    if (was_changed()) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned kDefaultMode = _MM_MASK_MASK;
  [[nodiscard]] bool was_changed() const { return (saved_ & ~unsigned{_MM_EXCEPT_MASK}) != kDefaultMode; }

  unsigned saved_;
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace shunt::kernels
