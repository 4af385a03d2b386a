// The values of `shunt topo`'s options. Each function refuses a word that is not one.
#pragma once

#include <string_view>
#include <vector>

namespace shunt::cli {

/// A rate above 0.
double parse_live_rate(std::string_view word);
/// Rates separated by commas.
std::vector<double> parse_rails(std::string_view list);
/// Such as "4x4x2".
std::vector<int> parse_sizes(std::string_view word);
/// Microseconds.
double parse_latency(std::string_view word);
/// Such as "2" or "3:1", and at least 1.
double parse_ratio(std::string_view word);

}  // namespace shunt::cli
