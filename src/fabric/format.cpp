#include "fabric/format.hpp"

#include <map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/file.hpp"
#include "document/json.hpp"
#include "document/unicode.hpp"
#include "fabric/message.hpp"

namespace shunt::fabric {
namespace {

class Inspector final : public document::Inspector {
 public:
  Inspector() : document::Inspector(kFormatVersion) {}

  void on_entry(const google::protobuf::FieldDescriptor& field, std::size_t line) override {
    const bool is_node = field.number() == proto::Fabric::kNodesFieldNumber;
    std::vector<std::size_t>& list = is_node ? lines.nodes : lines.links;
    list.push_back(line);
    check_limit(list.size(), is_node ? kMaxNodes : kMaxLinks, field.name());
  }

  void on_unknown(std::string_view key, std::size_t line) override {
    constexpr std::size_t kMostRemarks = 8;
    if (unknown.size() < kMostRemarks) unknown.try_emplace(document::excerpt(key), line);
  }

  Lines lines;
  std::map<std::string, std::size_t> unknown;  ///< With the first line of each.
};

Fabric parse(std::string_view bytes, const Remark& remark) {
  const std::string text = document::to_text(bytes);
  if (trim(text).starts_with('<')) refuse("it is XML; `shunt topo import` makes a fabric of NCCL's topology files");
  proto::Fabric message;
  Inspector inspector;
  document::parse_json(text, message, inspector);
  for (const auto& [key, line] : inspector.unknown) {
    if (remark) remark(fmt::format("line {}: \"{}\" is no field of a fabric, and is skipped", line, key));
  }
  return read(message, inspector.lines);
}

}  // namespace

Fabric decode(std::string_view bytes, const std::string& origin, const Remark& remark) {
  return located([&] { return origin; }, [&] { return parse(bytes, remark); });
}

Fabric read_file(const std::string& path, const Remark& remark) {
  return decode(document::read_file(path), path, remark);
}

std::string to_json(const Fabric& fabric) {
  proto::Fabric message;
  write(fabric, message);
  return document::print_json(message);
}

}  // namespace shunt::fabric
