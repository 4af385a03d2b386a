#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace shunt::cli {

/// Reads a table of what each rank sends to each, row by row, as docs/synthesis.md describes it.
std::vector<double> read_demand(const std::string& path, std::size_t ranks);

}  // namespace shunt::cli
