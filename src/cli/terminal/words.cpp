#include "terminal/words.hpp"

#include <array>
#include <cmath>
#include <string>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/unicode.hpp"

namespace shunt::cli {
namespace {

using document::same_word;

template <typename Enum>
std::vector<Enum> values_through(Enum last) {
  std::vector<Enum> values;
  for (int value = 0; value <= static_cast<int>(last); ++value) values.push_back(static_cast<Enum>(value));
  return values;
}

template <typename Enum>
Enum parse_word(std::string_view word, Enum last, std::string_view what) {
  std::vector<std::string> choices;
  for (const Enum value : values_through(last)) {
    if (same_word(word, benchmark_name(value)) || same_word(word, name_of(value))) return value;
    choices.emplace_back(benchmark_name(value));
  }
  refuse("unknown {} '{}'; the choices are {}", what, word, join(choices));
}

template <typename Enum>
std::vector<Enum> parse_word_or_all(std::string_view word, Enum last, std::string_view what) {
  return same_word(word, "all") ? values_through(last) : std::vector{parse_word(word, last, what)};
}

}  // namespace

std::vector<Collective> collectives() { return values_through(Collective::barrier); }

Collective parse_collective(std::string_view word) { return parse_word(word, Collective::barrier, "collective"); }

Collective parse_benchmark(std::string_view word) { return parse_word(word, Collective::send, "collective"); }

std::vector<DataType> parse_types(std::string_view word) {
  return parse_word_or_all(word, DataType::float8_e5m2, "type");
}

std::vector<ReduceOp> parse_ops(std::string_view word) { return parse_word_or_all(word, ReduceOp::premul_sum, "op"); }

std::uint64_t parse_size(std::string_view word) {
  constexpr double kLargest = 0x1p40;
  const std::string lower = to_lower(trim(word));
  const std::size_t unit = lower.empty() ? std::string_view::npos : std::string_view("kmg").find(lower.back());
  const bool has_unit = unit != std::string_view::npos;
  const double number = parse_number(std::string_view(lower).substr(0, lower.size() - (has_unit ? 1 : 0))).value_or(-1);
  const double bytes = has_unit ? std::ldexp(number, 10 * static_cast<int>(unit + 1)) : number;
  if (!(bytes >= 0 && bytes <= kLargest)) {
    refuse("'{}' is not a size from 0 to 1024G, such as 4096, 64K or 1.5M", word);
  }
  return static_cast<std::uint64_t>(bytes);
}

int parse_count(std::string_view word, int least, int most) {
  const auto number = parse_integer(word);
  if (number && *number >= least && *number <= most) return static_cast<int>(*number);
  const std::string range = most == kLargestCount ? "up" : fmt::format("to {}", most);
  refuse("'{}' is not a whole number from {} {}", word, least, range);
}

double parse_seconds(std::string_view word) {
  const double seconds = parse_number(word).value_or(0);
  if (!(seconds > 0 && seconds <= 1e9)) refuse("'{}' is not a positive time", word);
  return seconds;
}

double parse_percentage(std::string_view word) {
  const double percent = parse_number(word.substr(0, word.size() - (word.ends_with('%') ? 1 : 0))).value_or(-1);
  if (!(percent >= 0 && percent <= 100)) refuse("'{}' is not a percentage from 0% to 100%", word);
  return percent;
}

std::vector<std::uint32_t> parse_shares(std::string_view list) {
  std::vector<std::uint32_t> shares;
  for (const std::string& word : split(list, ",")) shares.push_back(parse_count(word, 0));
  return shares;
}

std::string_view benchmark_name(Collective collective) {
  return collective == Collective::send ? "sendrecv" : name_of(collective);
}

std::string_view benchmark_name(DataType type) {
  constexpr std::array<std::string_view, 6> kFloatNames{"half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"};
  if (!is_floating(type)) return name_of(type);
  return kFloatNames.at(static_cast<std::size_t>(type) - static_cast<std::size_t>(DataType::float16));
}

std::string_view benchmark_name(ReduceOp op) { return op == ReduceOp::premul_sum ? "mulsum" : name_of(op); }

}  // namespace shunt::cli
