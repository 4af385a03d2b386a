#include "offline/topo_words.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "fabric/fabric.hpp"
#include "fabric/rates.hpp"
#include "terminal/words.hpp"

namespace shunt::cli {

double parse_live_rate(std::string_view word) {
  const double rate = fabric::parse_rate(word);
  if (rate == 0) refuse("the rate must be above 0");
  return rate;
}

std::vector<double> parse_rails(std::string_view list) {
  std::vector<double> rates;
  for (const std::string& word : split(list, ",")) rates.push_back(fabric::parse_rate(word));
  if (rates.empty() || rates.size() > fabric::kMaxRails) refuse("it takes from 1 to {} rates", fabric::kMaxRails);
  return rates;
}

std::vector<int> parse_sizes(std::string_view word) {
  std::vector<int> sizes;
  for (const std::string& size : split(word, "xX")) sizes.push_back(parse_count(size, 1));
  const std::size_t separators =
      std::ranges::count_if(word, [](char letter) { return letter == 'x' || letter == 'X'; });
  if (sizes.size() != separators + 1) refuse("'{}' is not a list of sizes such as 4x4x2", word);
  return sizes;
}

double parse_latency(std::string_view word) {
  const double microseconds = parse_number(word.substr(0, word.size() - (word.ends_with("us") ? 2 : 0))).value_or(-1);
  if (!(microseconds >= 0)) refuse("'{}' is not a number of microseconds", word);
  return microseconds;
}

double parse_ratio(std::string_view word) {
  const std::vector<std::string> terms = split(word, ":");
  const auto term = [&](std::size_t index) {
    return index < terms.size() ? parse_number(terms[index]).value_or(0) : 1;
  };
  const double ratio = terms.empty() || terms.size() > 2 || term(1) == 0 ? 0 : term(0) / term(1);
  if (!(ratio >= 1)) refuse("'{}' is not a ratio of at least 1, such as 2 or 3:1", word);
  return ratio;
}

}  // namespace shunt::cli
