// The JSON form of a protobuf message, read as people save it. Fields may be messages, strings, bools, doubles and
// unsigned integers; lists may hold messages, doubles and uint32.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace shunt::document {

/// A format's own checks, which throw. A message takes far more memory than its bytes in a file, so limits must apply
/// while it is read.
class Inspector {
 public:
  /// Comes first, if the document has a "version".
  void on_version(std::uint32_t version) const;
  /// By default it must be printable.
  virtual void on_text(const google::protobuf::FieldDescriptor& field, std::string_view text);
  /// Before each message of a list.
  virtual void on_entry(const google::protobuf::FieldDescriptor& field, std::size_t line) = 0;
  /// The field is skipped, since a later release may add some.
  virtual void on_unknown(std::string_view /*key*/, std::size_t /*line*/) {}

 protected:
  explicit Inspector(std::uint32_t newest_version) : newest_version_(newest_version) {}
  ~Inspector() = default;

 private:
  std::uint32_t newest_version_;
};

/// Errors start with the line.
void parse_json(std::string_view text, google::protobuf::Message& message, Inspector& inspector);
std::string print_json(const google::protobuf::Message& message);

}  // namespace shunt::document
