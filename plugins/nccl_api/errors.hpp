// The boundary where exceptions become NCCL's result codes.
#pragma once

#include <array>
#include <string>
#include <type_traits>

#include "shunt/error.hpp"
#include "shunt/nccl.h"

namespace shunt::nccl {

/// Of a fixed size, so that keeping one cannot fail, and nothing is destroyed at exit under a thread that still runs.
using Message = std::array<char, 4096>;

/// An error that is kept for later, or for another thread.
class Failure {
 public:
  Failure(ErrorCode code, const char* text) noexcept;
  /// From the exception being handled.
  static Failure current() noexcept;

  [[noreturn]] void raise() const { throw Error(code_, text_.data()); }
  /// Keeps the text for ncclGetLastError, and returns the code that the API function `function` gives for it.
  ncclResult_t report(const char* function) const noexcept;

 private:
  ErrorCode code_;
  Message text_{};
};

[[noreturn]] void refuse_argument(const std::string& message);
[[noreturn]] void refuse_usage(const std::string& message);

template <typename Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) refuse_argument(std::string(name) + " is null");
  return *pointer;
}

/// Runs the body of the API function `function`. A body that returns nothing has succeeded.
template <typename Body>
ncclResult_t guard(const char* function, Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return ncclSuccess;
    } else {
      return body();
    }
  } catch (...) {
    return Failure::current().report(function);
  }
}

}  // namespace shunt::nccl
