#pragma once

#include <filesystem>
#include <string>

namespace shunt::cli {

/// Where a file of the command's own lies, in the build tree or in an installation that may have been moved.
inline std::string module_path(const char* name) {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  return (program.parent_path() / SHUNT_MODULE_FOLDER / name).lexically_normal();
}

}  // namespace shunt::cli
