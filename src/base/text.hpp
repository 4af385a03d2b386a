#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shunt {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
/// Splits at any of `separators`, trims the parts and drops the empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// The number, if all of `text` is one.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);
/// "rank 3", or "ranks 0-2, 5". `ranks` is sorted.
std::string describe_ranks(const std::vector<int>& ranks);

}  // namespace shunt
