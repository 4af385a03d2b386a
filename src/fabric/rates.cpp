#include "fabric/rates.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/unicode.hpp"
#include "fabric/fabric.hpp"

namespace shunt::fabric {
namespace {

std::optional<double> bytes_in(std::string_view unit) {
  double scale = 1;
  if (const std::size_t power = std::string_view("kmgt").find(to_lower(unit).front()); power != std::string::npos) {
    const bool is_binary = unit.substr(1).starts_with('i');
    scale = std::pow(is_binary ? 1024 : 1000, power + 1);
    unit.remove_prefix(is_binary ? 2 : 1);
  }
  std::string name = to_lower(unit);
  for (const std::string_view per_second : {"/s", "/sec", "ps"}) {
    if (name.ends_with(per_second)) name.resize(name.size() - per_second.size());
  }
  if (name == "b") return unit.front() == 'B' ? scale : scale / 8;
  if (name == "bit" || name == "bits") return scale / 8;
  if (name == "byte" || name == "bytes") return scale;
  return std::nullopt;
}

}  // namespace

double parse_rate(std::string_view word) {
  const std::size_t digits = std::min(word.find_first_not_of("0123456789.eE+- "), word.size());
  const std::string_view unit = trim(word.substr(digits));
  const std::optional<double> number = parse_number(word.substr(0, digits));
  const std::optional<double> bytes = unit.empty() ? 1e9 : bytes_in(unit);
  if (!number || !bytes) refuse("'{}' is not a rate such as 25 (GB/s), 400Gbit/s or 200mbit", document::excerpt(word));
  const double rate = unit.empty() ? *number : *number * *bytes / 1e9;
  if (rate == 0) return 0;
  if (rate >= kSlowestRate && rate <= kFastestRate) return rate;
  refuse("'{}' is neither 0 nor from {} to {} GB/s", document::excerpt(word), kSlowestRate, kFastestRate);
}

}  // namespace shunt::fabric
