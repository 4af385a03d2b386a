#pragma once

#include <stdexcept>
#include <string>

#define SHUNT_API __attribute__((visibility("default")))

namespace shunt {

enum class ErrorCode {
  invalid_argument = 1,  ///< A bad argument, setting or file. Nothing was changed.
  invalid_usage,         ///< Calls that differ between ranks, or a call that the current state does not allow.
  unsupported,           ///< Valid, but this build cannot do it.
  system,                ///< The operating system refused something.
  remote,                ///< Another rank died, left or could not be reached.
  timed_out,
  aborted,
  internal,  ///< A bug in Shunt.
};

/// Every failure is reported as an Error, whose text names the cause.
class SHUNT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  /// Copies share no text. Errors cross threads, and ThreadSanitizer cannot see the standard library count references.
  Error(const Error& other) : std::runtime_error(other.what()), code_(other.code_) {}
  Error& operator=(const Error& other) {
    std::runtime_error::operator=(std::runtime_error(other.what()));
    code_ = other.code_;
    return *this;
  }

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace shunt
