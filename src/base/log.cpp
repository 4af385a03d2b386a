#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace shunt {
namespace {

// Kept out of spdlog's registry, which the application may share, and never destroyed, since threads may outlive main.
spdlog::logger& logger() {
  static auto* const instance = [] {
    auto* made = new spdlog::logger("shunt", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%H:%M:%S.%e shunt %l: %v");
    return made;
  }();
  return *instance;
}

}  // namespace

void Log::write(LogLevel level, std::string_view message) const {
  if (level > level_) return;
  const std::string line = rank_ < 0 ? std::string(message) : fmt::format("[rank {}] {}", rank_, message);
  logger().log(level == LogLevel::warn ? spdlog::level::warn : spdlog::level::info, line);
}

}  // namespace shunt
