// Prints protobuf's JSON form with one line for each transfer, where protobuf's own printer would take six.
#include <fmt/core.h>

#include <vector>

#include "schedule/message.hpp"

namespace shunt::schedule {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

class Printer {
 public:
  void print_message(const Message& message) {
    std::vector<const FieldDescriptor*> fields;
    message.GetReflection()->ListFields(message, &fields);
    bool nests = false;
    for (const FieldDescriptor* field : fields) nests = nests || field->message_type() != nullptr;
    print_list("{}", fields.size(), nests, [&](int index) {
      text_ += fmt::format("\"{}\": ", fields[index]->name());
      print_field(message, *fields[index]);
    });
  }

  std::string finish() { return std::move(text_) + '\n'; }

 private:
  template <typename PrintEntry>
  void print_list(std::string_view brackets, std::size_t size, bool one_per_line, PrintEntry print_entry) {
    text_ += brackets.front();
    ++depth_;
    for (std::size_t index = 0; index < size; ++index) {
      if (index > 0) text_ += one_per_line ? "," : ", ";
      if (one_per_line) new_line();
      print_entry(static_cast<int>(index));
    }
    --depth_;
    if (one_per_line) new_line();
    text_ += brackets.back();
  }

  void new_line() { text_.append(1, '\n').append(2 * depth_, ' '); }

  void print_field(const Message& message, const FieldDescriptor& field) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    if (field.message_type() != nullptr) {
      print_list("[]", reflection.FieldSize(message, &field), true,
                 [&](int index) { print_message(reflection.GetRepeatedMessage(message, &field, index)); });
    } else if (field.is_repeated()) {
      print_list("[]", reflection.FieldSize(message, &field), false,
                 [&](int index) { text_ += std::to_string(reflection.GetRepeatedUInt32(message, &field, index)); });
    } else if (field.type() == FieldDescriptor::TYPE_STRING) {
      print_string(reflection.GetString(message, &field));
    } else if (field.type() == FieldDescriptor::TYPE_BOOL) {
      text_ += reflection.GetBool(message, &field) ? "true" : "false";
    } else {
      text_ += std::to_string(reflection.GetUInt32(message, &field));
    }
  }

  /// The text is printable, so only these two characters need an escape.
  void print_string(std::string_view text) {
    text_ += '"';
    for (const char letter : text) {
      if (letter == '"' || letter == '\\') text_ += '\\';
      text_ += letter;
    }
    text_ += '"';
  }

  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string print_json(const proto::Schedule& message) {
  Printer printer;
  printer.print_message(message);
  return printer.finish();
}

}  // namespace shunt::schedule
