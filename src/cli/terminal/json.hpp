#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace shunt::cli {

/// A JSON value, held as its text on one line. The constructors are implicit so that documents read as literals.
class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  Json() = default;
  Json(bool value) : text_(value ? "true" : "false") {}
  /// Infinities and NaNs become null.
  Json(double value);
  /// Bytes that are not UTF-8 become the replacement character.
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}

  template <std::integral Integer>
  Json(Integer value) : text_(std::to_string(value)) {}

  template <typename Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}

  template <typename Value>
  Json(const std::vector<Value>& values) : text_("[") {
    for (const Value& value : values) append(Json(value).text_);
    text_ += ']';
  }

  static Json object(const std::vector<Member>& members);

  /// Of what `convert` makes of each item.
  template <typename Items, typename Convert>
  static Json array(const Items& items, Convert convert) {
    Json json;
    json.text_ = "[";
    for (const auto& item : items) json.append(Json(convert(item)).text_);
    json.text_ += ']';
    return json;
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  /// Adds an item to an array or object that is still open.
  void append(std::string_view item);

  std::string text_ = "null";
};

}  // namespace shunt::cli
