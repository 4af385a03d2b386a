#include "terminal/json.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

namespace shunt::cli {
namespace {

/// The length of the UTF-8 sequence that `text` starts with, or 0 if it is broken.
std::size_t sequence_length(std::string_view text) {
  const auto leading_ones = [&](std::size_t index) { return std::countl_one(static_cast<unsigned char>(text[index])); };
  const auto length = static_cast<std::size_t>(leading_ones(0));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  for (std::size_t index = 1; index < length; ++index) {
    if (leading_ones(index) != 1) return 0;
  }
  return length;
}

std::string escape(std::string_view character) {
  if (character.empty()) return "\\ufffd";
  if (character == "\"" || character == "\\") return fmt::format("\\{}", character);
  const auto first = static_cast<unsigned char>(character.front());
  return first < ' ' ? fmt::format("\\u{:04x}", first) : std::string(character);
}

}  // namespace

Json::Json(double value) {
  if (std::isfinite(value)) text_ = fmt::format("{}", value);
}

Json::Json(std::string_view value) : text_("\"") {
  while (!value.empty()) {
    const std::size_t length = sequence_length(value);
    text_ += escape(value.substr(0, length));
    value.remove_prefix(length > 0 ? length : 1);
  }
  text_ += '"';
}

Json Json::object(const std::vector<Member>& members) {
  Json json;
  json.text_ = "{";
  for (const auto& [name, value] : members) json.append(Json(name).text_ + ": " + value.text_);
  json.text_ += '}';
  return json;
}

void Json::append(std::string_view item) {
  if (text_.size() > 1) text_ += ", ";
  text_ += item;
}

}  // namespace shunt::cli
