// Fills the message by reflection, so that the JSON form follows the .proto file by itself.
#include <optional>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/file.hpp"
#include "document/json.hpp"
#include "document/json_reader.hpp"
#include "document/unicode.hpp"

namespace shunt::document {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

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
  Parser(JsonReader& reader, Inspector& inspector) : reader_(reader), inspector_(inspector) {}

  void read_message(Message& message) {
    std::uint64_t seen = 0;
    reader_.read_object([&](const std::string& key) {
      const FieldDescriptor* field = find_field(message, key);
      if (field == nullptr) {
        inspector_.on_unknown(key, reader_.line());
        return reader_.skip_value();
      }
      const std::uint64_t bit = std::uint64_t{1} << field->index();
      if ((std::exchange(seen, seen | bit) & bit) != 0) refuse("\"{}\" is given twice", field->name());
      if (reader_.skip_null()) return;
      if (!field->is_repeated()) return read_single(message, *field);
      reader_.read_array([&] { read_element(message, *field); });
    });
  }

 private:
  void read_single(Message& message, const FieldDescriptor& field) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    if (field.message_type() != nullptr) return read_message(*reflection.MutableMessage(&message, &field));
    const std::string text = reader_.read_scalar();
    switch (field.type()) {
      case FieldDescriptor::TYPE_STRING:
        inspector_.on_text(field, text);
        return reflection.SetString(&message, &field, std::string(trim(text)));
      case FieldDescriptor::TYPE_BOOL:
        return reflection.SetBool(&message, &field, to_bool(text, field.name()));
      case FieldDescriptor::TYPE_DOUBLE:
        return reflection.SetDouble(&message, &field, to_real(text, field.name()));
      case FieldDescriptor::TYPE_UINT64:
        return reflection.SetUInt64(&message, &field, to_whole(text, field.name(), kLargestWhole));
      default:
        return reflection.SetUInt32(&message, &field, to_whole(text, field.name(), UINT32_MAX));
    }
  }

  void read_element(Message& message, const FieldDescriptor& field) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    if (field.message_type() != nullptr) {
      inspector_.on_entry(field, reader_.next_line());
      read_message(*reflection.AddMessage(&message, &field));
    } else if (field.type() == FieldDescriptor::TYPE_DOUBLE) {
      reflection.AddDouble(&message, &field, to_real(reader_.read_scalar(), field.name()));
    } else {
      reflection.AddUInt32(&message, &field, to_whole(reader_.read_scalar(), field.name(), UINT32_MAX));
    }
  }

  JsonReader& reader_;
  Inspector& inspector_;
};

}  // namespace

void Inspector::on_version(std::uint32_t version) const { check_version(version, newest_version_); }

void Inspector::on_text(const FieldDescriptor& field, std::string_view text) {
  check_printable(field.name(), trim(text));
}

void parse_json(std::string_view text, Message& message, Inspector& inspector) {
  check_version_first(text, [&](std::uint32_t version) { inspector.on_version(version); });
  JsonReader reader(text);
  reader.with_line([&] { Parser(reader, inspector).read_message(message); });
}

}  // namespace shunt::document
