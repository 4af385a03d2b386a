// Fills the message by reflection, so that the JSON form follows schedule.proto by itself.
#include <cmath>
#include <optional>

#include "base/text.hpp"
#include "schedule/checks.hpp"
#include "schedule/json_reader.hpp"
#include "schedule/message.hpp"
#include "schedule/unicode.hpp"

namespace shunt::schedule {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::uint32_t to_number(const std::string& text, std::string_view field) {
  const std::optional<double> number = parse_number(text);
  if (!number || *number < 0 || *number > UINT32_MAX || *number != std::floor(*number)) {
    refuse("\"{}\" must be a whole number from 0 to {}, not \"{}\"", field, UINT32_MAX, excerpt(text));
  }
  return static_cast<std::uint32_t>(*number);
}

bool to_bool(const std::string& text, std::string_view field) {
  if (same_word(text, "true") || text == "1") return true;
  if (same_word(text, "false") || text == "0") return false;
  refuse("\"{}\" must be true or false, not \"{}\"", field, excerpt(text));
}

const FieldDescriptor* find_field(const Message& message, std::string_view key) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int index = 0; index < type.field_count(); ++index) {
    if (same_word(key, type.field(index)->name())) return type.field(index);
  }
  return nullptr;
}

class Parser {
 public:
  explicit Parser(JsonReader& reader) : reader_(reader) {}

  void read_message(Message& message) {
    std::uint64_t seen = 0;
    reader_.read_object([&](const std::string& key) {
      const FieldDescriptor* field = find_field(message, key);
      if (field == nullptr) return reader_.skip_value();
      const std::uint64_t bit = std::uint64_t{1} << field->index();
      if ((std::exchange(seen, seen | bit) & bit) != 0) refuse("\"{}\" is given twice", field->name());
      if (reader_.skip_null()) return;
      if (!field->is_repeated()) return read_single(message, *field);
      reader_.read_array([&] { read_element(message, *field); });
    });
  }

  /// Only the version: a newer one may give the other fields shapes that this parser would refuse.
  void read_version() {
    reader_.read_object([&](const std::string& key) {
      if (!same_word(key, "version")) return reader_.skip_value();
      if (!reader_.skip_null()) check_version(to_number(reader_.read_scalar(), "version"));
    });
    reader_.expect_end();
  }

 private:
  void read_single(Message& message, const FieldDescriptor& field) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    const std::string text = reader_.read_scalar();
    if (field.type() == FieldDescriptor::TYPE_STRING) {
      check_text(field, text);
      reflection.SetString(&message, &field, std::string(trim(text)));
    } else if (field.type() == FieldDescriptor::TYPE_BOOL) {
      reflection.SetBool(&message, &field, to_bool(text, field.name()));
    } else {
      reflection.SetUInt32(&message, &field, to_number(text, field.name()));
    }
  }

  void read_element(Message& message, const FieldDescriptor& field) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    if (field.message_type() == nullptr) {
      return reflection.AddUInt32(&message, &field, to_number(reader_.read_scalar(), field.name()));
    }
    census_.count(&field);
    read_message(*reflection.AddMessage(&message, &field));
  }

  JsonReader& reader_;
  Census census_;
};

template <typename Pass>
void read_with_lines(std::string_view text, Pass pass) {
  JsonReader reader(text);
  located([&] { return fmt::format("line {}", reader.line()); }, [&] { pass(Parser(reader)); });
}

}  // namespace

proto::Schedule parse_json(std::string_view text) {
  proto::Schedule message;
  read_with_lines(text, [](Parser parser) { parser.read_version(); });
  read_with_lines(text, [&](Parser parser) { parser.read_message(message); });
  return message;
}

}  // namespace shunt::schedule
