#pragma once

#include <string_view>

namespace shunt {

enum class LogLevel { off, warn, info };

/// Writes to standard error. Each communicator has its own level.
class Log {
 public:
  /// `rank` is left out of the lines if it is negative.
  explicit Log(LogLevel level, int rank = -1) : level_(level), rank_(rank) {}

  void warn(std::string_view message) const { write(LogLevel::warn, message); }
  void info(std::string_view message) const { write(LogLevel::info, message); }

 private:
  void write(LogLevel level, std::string_view message) const;

  LogLevel level_;
  int rank_;
};

}  // namespace shunt
