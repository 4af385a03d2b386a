// The bytes are surveyed before protobuf parses them: it applies no limits of ours, does not say where a file is
// damaged, and logs bad UTF-8 to standard error.
#include <google/protobuf/io/coded_stream.h>

#include <optional>

#include "schedule/checks.hpp"
#include "schedule/message.hpp"

namespace shunt::schedule {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

enum WireType : std::uint32_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct RawField {
  int number;
  std::uint32_t type;
  std::uint64_t value = 0;  ///< Of a varint.
  std::string_view bytes;   ///< Of any other type.
};

class Surveyor {
 public:
  explicit Surveyor(std::string_view file) : file_(file) {}

  /// Looks no further than it must, since a newer version may lay out the rest in another way.
  [[nodiscard]] std::optional<std::uint64_t> find_version() const {
    for (std::string_view rest = file_; !rest.empty();) {
      const RawField field = take_field(rest);
      if (field.number == proto::Schedule::kVersionFieldNumber && field.type == varint) return field.value;
    }
    return std::nullopt;
  }

  /// The depth is bounded because no message of the format contains itself.
  void survey(std::string_view rest, const Descriptor& type) {
    while (!rest.empty()) {
      const char* start = rest.data();
      const RawField raw = take_field(rest);
      const FieldDescriptor* field = type.FindFieldByNumber(raw.number);
      if (field != nullptr && !fits(raw, *field)) damaged(start);
      if (field == nullptr) {
        inspector_.on_unknown_field();
      } else if (field->message_type() != nullptr) {
        inspector_.on_entry(*field, 0);
        survey(raw.bytes, *field->message_type());
      } else if (field->type() == FieldDescriptor::TYPE_STRING) {
        inspector_.on_text(*field, raw.bytes);
      }
    }
  }

 private:
  static bool fits(const RawField& raw, const FieldDescriptor& field) {
    const FieldDescriptor::Type type = field.type();
    if (raw.type == delimited) {
      return field.is_repeated() || type == FieldDescriptor::TYPE_STRING || type == FieldDescriptor::TYPE_MESSAGE;
    }
    if (raw.type == fixed64) return type == FieldDescriptor::TYPE_DOUBLE;
    const bool is_narrow = type == FieldDescriptor::TYPE_UINT32 || type == FieldDescriptor::TYPE_BOOL;
    return raw.type == varint && (is_narrow ? raw.value <= UINT32_MAX : type == FieldDescriptor::TYPE_UINT64);
  }

  [[noreturn]] void damaged(const char* place) const {
    refuse("it is not a schedule, or is damaged or cut short at byte {}", place - file_.data());
  }

  RawField take_field(std::string_view& rest) const {
    google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(rest.data()),
                                                 static_cast<int>(rest.size()));
    const std::uint32_t tag = input.ReadTag();
    RawField field{static_cast<int>(tag >> 3), tag & 7};
    const bool has_varint = field.type == varint || field.type == delimited;
    const bool is_fixed = field.type == fixed32 || field.type == fixed64;
    if (field.number == 0 || !(has_varint ? input.ReadVarint64(&field.value) : is_fixed)) damaged(rest.data());

    std::uint64_t size = field.type == delimited ? field.value : 0;
    if (is_fixed) size = field.type == fixed32 ? 4 : 8;
    const std::size_t header = input.CurrentPosition();
    if (size > rest.size() - header) damaged(rest.data());
    field.bytes = rest.substr(header, size);
    rest.remove_prefix(header + size);
    return field;
  }

  std::string_view file_;
  Inspector inspector_;
};

}  // namespace

proto::Schedule parse_binary(std::string_view bytes) {
  Surveyor surveyor(bytes);
  const std::optional<std::uint64_t> version = surveyor.find_version();
  if (!version || *version > UINT32_MAX)
    refuse("it is not a schedule: it is not a JSON object and has no format version");
  Inspector().on_version(*version);
  surveyor.survey(bytes, *proto::Schedule::descriptor());
  proto::Schedule message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) refuse("a list of numbers is damaged");
  Inspector().on_version(message.version());
  return message;
}

}  // namespace shunt::schedule
