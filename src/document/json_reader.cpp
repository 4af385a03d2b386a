#include "document/json_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/file.hpp"
#include "document/unicode.hpp"

namespace shunt::document {
namespace {

bool is_space(char letter) { return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n'; }

bool is_word_letter(char letter) {
  return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         letter == '+' || letter == '-' || letter == '.';
}

}  // namespace

char JsonReader::peek() {
  while (offset_ < text_.size()) {
    if (is_space(text_[offset_])) {
      ++offset_;
    } else if (text_[offset_] == '/') {
      skip_comment();
    } else {
      return text_[offset_];
    }
  }
  return 0;
}

std::string_view JsonReader::peek_word() {
  peek();
  const std::string_view rest = text_.substr(offset_);
  return rest.substr(0, std::ranges::find_if_not(rest, is_word_letter) - rest.begin());
}

void JsonReader::skip_comment() {
  const std::string_view opening = text_.substr(offset_, 2);
  if (opening == "//") {
    offset_ = std::min(text_.find_first_of("\r\n", offset_), text_.size());
    return;
  }
  if (opening != "/*") refuse("this '/' starts no comment");
  const std::size_t end = text_.find("*/", offset_ + 2);
  if (end == std::string_view::npos) refuse("this comment never ends");
  offset_ = end + 2;
}

bool JsonReader::take(char wanted) {
  if (peek() != wanted) return false;
  ++offset_;
  return true;
}

void JsonReader::expected(std::string_view what) {
  peek();
  if (offset_ == text_.size()) refuse("expected {}, but the text ends", what);
  const std::string_view rest = text_.substr(offset_);
  refuse("expected {} at: {}", what, excerpt(rest.substr(0, rest.find_first_of("\r\n"))));
}

void JsonReader::read_list(char open, char close, const std::function<void()>& read_entry) {
  if (!take(open)) expected(open == '{' ? "an object in { }" : "a list in [ ]");
  if (++depth_ > kMaxNesting) refuse("it nests deeper than the limit of {} levels", kMaxNesting);
  while (!take(close)) {
    read_entry();
    if (!take(',') && peek() != close) expected(fmt::format("',' or '{}'", close));
  }
  --depth_;
}

void JsonReader::read_object(const std::function<void(const std::string&)>& read_member) {
  read_list('{', '}', [&] {
    const std::string key = read_string();
    if (!take(':')) expected("':'");
    read_member(key);
  });
}

void JsonReader::read_array(const std::function<void()>& read_element) { read_list('[', ']', read_element); }

std::string JsonReader::read_string() {
  if (!take('"')) expected("text in double quotes");
  std::string content;
  while (offset_ < text_.size() && text_[offset_] != '\n' && text_[offset_] != '\r') {
    const char letter = text_[offset_++];
    if (letter == '"') return content;
    if (letter == '\\') {
      read_escape(content);
    } else {
      content += letter;
    }
  }
  refuse("a closing quote is missing");
}

void JsonReader::read_escape(std::string& content) {
  constexpr std::string_view kEscapes = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  const char letter = offset_ < text_.size() ? text_[offset_++] : '\0';
  if (const std::size_t index = kEscapes.find(letter); index != std::string_view::npos) {
    content += kMeanings[index];
    return;
  }
  if (letter != 'u') refuse("a backslash starts no escape; write \\\\ for a backslash");
  const char32_t unit = read_hex_unit();
  if (text_.substr(offset_, 2) == "\\u") {
    const std::size_t before = std::exchange(offset_, offset_ + 2);
    if (const auto joined = join_surrogates(unit, read_hex_unit())) return append_utf8(content, *joined);
    offset_ = before;
  }
  append_utf8(content, unit);
}

char32_t JsonReader::read_hex_unit() {
  const std::string_view digits = text_.substr(offset_, 4);
  std::uint32_t unit = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16).ptr - digits.data() != 4) {
    refuse("\\u needs four hexadecimal digits");
  }
  offset_ += digits.size();
  return unit;
}

std::string JsonReader::read_scalar() {
  if (peek() == '"') return read_string();
  const std::string_view word = peek_word();
  if (!parse_number(word) && !same_word(word, "true") && !same_word(word, "false") && !same_word(word, "null")) {
    expected("a number, true, false or text in double quotes");
  }
  offset_ += word.size();
  return std::string(word);
}

bool JsonReader::skip_null() {
  const std::string_view word = peek_word();
  if (!same_word(word, "null")) return false;
  offset_ += word.size();
  return true;
}

void JsonReader::skip_value() {
  if (peek() == '{') return read_object([this](const std::string&) { skip_value(); });
  if (peek() == '[') return read_array([this] { skip_value(); });
  read_scalar();
}

void JsonReader::expect_end() {
  peek();
  if (offset_ != text_.size()) expected("the end of the text");
}

std::size_t JsonReader::line() {
  line_ += count_line_ends(text_, std::exchange(counted_, offset_), offset_);
  return line_;
}

std::size_t JsonReader::next_line() {
  peek();
  return line();
}

void JsonReader::with_line(const std::function<void()>& read) {
  located([this] { return fmt::format("line {}", line()); }, [&] { read(); });
}

std::uint64_t to_whole(const std::string& text, std::string_view field, std::uint64_t most) {
  const std::optional<double> number = parse_number(text);
  if (!number || *number < 0 || *number > static_cast<double>(most) || *number != std::floor(*number)) {
    refuse("\"{}\" must be a whole number from 0 to {}, not \"{}\"", field, most, excerpt(text));
  }
  return static_cast<std::uint64_t>(*number);
}

double to_real(const std::string& text, std::string_view field) {
  const std::optional<double> number = parse_number(text);
  if (!number || !std::isfinite(*number)) refuse("\"{}\" must be a number, not \"{}\"", field, excerpt(text));
  return *number;
}

void check_version_first(std::string_view text, const std::function<void(std::uint32_t)>& check) {
  JsonReader reader(text);
  reader.with_line([&] {
    reader.read_object([&](const std::string& key) {
      if (!same_word(key, "version")) return reader.skip_value();
      if (!reader.skip_null()) check(to_whole(reader.read_scalar(), "version", UINT32_MAX));
    });
    reader.expect_end();
  });
}

}  // namespace shunt::document
