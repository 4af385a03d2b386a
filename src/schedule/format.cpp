#include "schedule/format.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "document/file.hpp"
#include "document/unicode.hpp"
#include "schedule/checks.hpp"
#include "schedule/content_hash.hpp"
#include "schedule/limits.hpp"
#include "schedule/message.hpp"
#include "schedule/msccl/msccl.hpp"

namespace shunt::schedule {
namespace {

proto::Schedule parse_json(std::string_view text) {
  proto::Schedule message;
  Inspector inspector;
  document::parse_json(text, message, inspector);
  return message;
}

Model parse(std::string_view bytes) {
  // The tag of the version, with which protobuf starts the binary form. No text starts with a backspace.
  constexpr char kVersionTag = '\b';
  check_limit(bytes.size(), document::kMaxFileBytes, "bytes");
  if (bytes.starts_with(kVersionTag)) return to_model(parse_binary(bytes));

  std::string text = document::to_text(bytes);
  const std::string_view content = trim(text);
  if (content.starts_with('<')) return msccl::from_xml(std::move(text));
  // Another protobuf writer may put the version later. It is still there, so such a file has the tag somewhere.
  return to_model(bytes.find(kVersionTag) == std::string_view::npos || content.starts_with('{') ? parse_json(text)
                                                                                                : parse_binary(bytes));
}

/// `fallback` names a schedule that has no name, if it is fit to.
Model decode_named(std::string_view bytes, const std::string& origin, std::string_view fallback) {
  Model model = located([&] { return origin; }, [&] { return parse(bytes); });
  if (!model.name.empty()) return model;
  const bool fits = !fallback.empty() && fallback.size() <= kMaxNameBytes && document::is_printable(fallback);
  model.name = fits ? std::string(fallback) : fmt::format("schedule-{:016x}", content_hash(model));
  return model;
}

}  // namespace

Model decode(std::string_view bytes, const std::string& origin) { return decode_named(bytes, origin, {}); }

Model read_file(const std::string& path) {
  return decode_named(document::read_file(path), path, trim(std::filesystem::path(path).stem().native()));
}

std::shared_ptr<const Verified> load(const std::string& path) {
  Model model = read_file(path);
  return located([&] { return path; }, [&] { return Verified::make(std::move(model)); });
}

std::vector<std::string> write_file(const Model& model, const std::string& path) {
  if (to_lower(path).ends_with(".svg")) refuse("{}: a schedule is no drawing; `shunt verify --draw` makes one", path);
  const std::string lower = to_lower(path);
  const auto [bytes, remarks] = lower.ends_with(".xml")
                                    ? msccl::to_xml(model)
                                    : msccl::Export{lower.ends_with(".json") ? to_json(model) : to_binary(model)};
  if (bytes.size() > document::kMaxFileBytes) {
    refuse("{} would be over the limit of {} bytes; the binary form is the smallest", path, document::kMaxFileBytes);
  }
  document::write_file(path, bytes);
  return remarks;
}

std::string to_binary(const Model& model) { return to_message(model).SerializeAsString(); }

std::string to_json(const Model& model) { return document::print_json(to_message(model)); }

}  // namespace shunt::schedule
