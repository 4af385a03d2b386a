#include "document/file.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/unicode.hpp"

namespace shunt::document {
namespace {

bool try_write(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  return static_cast<bool>(file << bytes << std::flush);
}

}  // namespace

std::string read_file(const std::string& path) {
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

void write_file(const std::string& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  // Renaming would replace a device, a pipe or a link, where the user means to write through it.
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    if (!try_write(path, bytes)) fail_system("write " + path);
    return;
  }
  const std::string draft = fmt::format("{}.{}.part", path, getpid());
  if (try_write(draft, bytes)) {
    if (fs::exists(status)) fs::permissions(draft, status.permissions(), error);
    if (std::rename(draft.c_str(), path.c_str()) == 0) return;
  }
  const int cause = errno;
  fs::remove(draft, error);
  fail_system("write " + path, cause);
}

std::string to_text(std::string_view bytes) {
  check_limit(bytes.size(), kMaxFileBytes, "bytes");
  std::optional<std::string> text = to_utf8(bytes);
  if (!text) refuse("it starts like UTF-16 or UTF-32 text, but is damaged or cut short");
  if (trim(*text).empty()) refuse("it is empty");
  return std::move(*text);
}

std::size_t count_line_ends(std::string_view text, std::size_t begin, std::size_t end) {
  std::size_t count = 0;
  for (std::size_t index = begin; index < std::min(end, text.size()); ++index) {
    if (text[index] == '\n' || (text[index] == '\r' && text.substr(index, 2) != "\r\n")) ++count;
  }
  return count;
}

void check_version(std::uint32_t version, std::uint32_t newest) {
  if (version == 0) refuse("there is no format version 0");
  if (version <= newest) return;
  fail(ErrorCode::unsupported,
       "it has format version {}, but this Shunt reads only up to version {}; use a newer Shunt", version, newest);
}

void check_printable(std::string_view field, std::string_view text) {
  if (!is_printable(text)) refuse("\"{}\" is not printable UTF-8 text", field);
}

}  // namespace shunt::document
