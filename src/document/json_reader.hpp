#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace shunt::document {

/// Reads JSON value by value, and also takes comments and trailing commas. Errors give the cause, and `line` the place.
///
/// Protobuf's own JSON parser gives no lines, and applies no limit before it has built the whole message.
class JsonReader {
 public:
  explicit JsonReader(std::string_view text) : text_(text) {}

  /// `read_member` gets each key and must read its value.
  void read_object(const std::function<void(const std::string&)>& read_member);
  void read_array(const std::function<void()>& read_element);
  std::string read_string();
  /// A string's content, or a number, `true`, `false` or `null` as written.
  std::string read_scalar();
  /// Skips the next value if it is `null`.
  bool skip_null();
  void skip_value();
  void expect_end();

  /// Where reading has got to, from 1.
  std::size_t line();
  /// Where the next value starts.
  std::size_t next_line();
  /// Runs `read`, and puts the line that it got to before the message of any Error.
  void with_line(const std::function<void()>& read);

 private:
  /// The next character that is not space or a comment, or 0 at the end of the text.
  char peek();
  std::string_view peek_word();
  void read_list(char open, char close, const std::function<void()>& read_entry);
  bool take(char wanted);
  [[noreturn]] void expected(std::string_view what);
  void skip_comment();
  void read_escape(std::string& content);
  char32_t read_hex_unit();

  std::string_view text_;
  std::size_t offset_ = 0;
  int depth_ = 0;
  std::size_t line_ = 1;
  std::size_t counted_ = 0;  ///< The offset up to which `line_` has counted.
};

/// Doubles hold whole numbers exactly up to here.
inline constexpr std::uint64_t kLargestWhole = std::uint64_t{1} << 53;

/// The value of `field`, from what `read_scalar` gave.
std::uint64_t to_whole(const std::string& text, std::string_view field, std::uint64_t most);
/// Likewise. It is finite.
double to_real(const std::string& text, std::string_view field);

/// Checks the syntax, and gives `check` the document's "version" if it has one. A newer version may give the other
/// fields shapes that would be refused with a misleading cause.
void check_version_first(std::string_view text, const std::function<void(std::uint32_t)>& check);

}  // namespace shunt::document
