// Whole lines, written at once: ranks share a terminal, and programs read the lines as they come.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <utility>

#include "base/fail.hpp"

namespace shunt::cli {

template <typename... Arguments>
void print_line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const std::string line = fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
  if (std::fputs(line.c_str(), stdout) < 0 || std::fflush(stdout) != 0) fail_system("write to standard output");
}

template <typename... Arguments>
void print_error(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const std::string line = "shunt: " + fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
  std::fputs(line.c_str(), stderr);
}

}  // namespace shunt::cli
