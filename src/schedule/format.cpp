#include "schedule/format.hpp"

#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/text.hpp"
#include "schedule/checks.hpp"
#include "schedule/content_hash.hpp"
#include "schedule/limits.hpp"
#include "schedule/message.hpp"
#include "schedule/unicode.hpp"

namespace shunt::schedule {
namespace {

proto::Schedule parse(std::string_view bytes) {
  // The tag of the version, with which protobuf starts the binary form. No text starts with a backspace.
  constexpr char kVersionTag = '\b';
  check_limit(bytes.size(), kMaxFileBytes, "bytes");
  if (bytes.starts_with(kVersionTag)) return parse_binary(bytes);

  const std::optional<std::string> text = to_utf8(bytes);
  if (!text) refuse("it starts like UTF-16 or UTF-32 text, but is damaged or cut short");
  const std::string_view content = trim(*text);
  if (content.empty()) refuse("it is empty");
  if (content.starts_with('<')) fail(ErrorCode::unsupported, "it is XML, but a schedule must be JSON or protobuf");
  // Another protobuf writer may put the version later. It is still there, so such a file has the tag somewhere.
  return bytes.find(kVersionTag) == std::string_view::npos || content.starts_with('{') ? parse_json(*text)
                                                                                       : parse_binary(bytes);
}

/// `fallback` names a schedule that has no name, if it is fit to.
Model decode_named(std::string_view bytes, const std::string& origin, std::string_view fallback) {
  Model model = located([&] { return origin; }, [&] { return to_model(parse(bytes)); });
  if (!model.name.empty()) return model;
  const bool fits = !fallback.empty() && fallback.size() <= kMaxNameBytes && is_printable(fallback);
  model.name = fits ? std::string(fallback) : fmt::format("schedule-{:016x}", content_hash(model));
  return model;
}

/// Stops just past the limit, so that an endless file is refused too.
std::string read_bytes(const std::string& path) {
  const auto close = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  const auto unreadable = [&] { refuse("cannot read {}: {}", path, std::generic_category().message(errno)); };
  if (!file) unreadable();
  std::string bytes;
  std::array<char, 1 << 14> chunk{};
  while (bytes.size() <= kMaxFileBytes && std::feof(file.get()) == 0) {
    const std::size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (std::ferror(file.get()) != 0) unreadable();
    bytes.append(chunk.data(), size);
  }
  return bytes;
}

}  // namespace

Model decode(std::string_view bytes, const std::string& origin) { return decode_named(bytes, origin, {}); }

Model read_file(const std::string& path) {
  return decode_named(read_bytes(path), path, trim(std::filesystem::path(path).stem().native()));
}

std::string to_binary(const Model& model) { return to_message(model).SerializeAsString(); }

std::string to_json(const Model& model) { return print_json(to_message(model)); }

}  // namespace shunt::schedule
