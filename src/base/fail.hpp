#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "shunt/error.hpp"

namespace shunt {

template <typename... Arguments>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(code, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Reports that the system refused `action`, as in "cannot listen on ...: Address already in use".
[[noreturn]] inline void fail_system(std::string_view action, int number = errno) {
  fail(ErrorCode::system, "cannot {}: {}", action, std::generic_category().message(number));
}

/// Any exception as an Error, for the places where one must cross a thread or a rank.
inline Error as_error(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) return {ErrorCode::system, "out of memory"};
  const bool from_system = dynamic_cast<const std::system_error*>(&exception) != nullptr;
  return {from_system ? ErrorCode::system : ErrorCode::internal, exception.what()};
}

}  // namespace shunt
