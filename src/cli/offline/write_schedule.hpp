#pragma once

#include <string>

#include "schedule/format.hpp"
#include "terminal/output.hpp"

namespace shunt::cli {

/// Says on standard error what the file's form does not keep.
inline void write_schedule(const schedule::Model& model, const std::string& path) {
  for (const std::string& remark : schedule::write_file(model, path)) print_error("{}: {}", path, remark);
}

}  // namespace shunt::cli
