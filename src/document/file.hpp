// What all the files that users keep have in common.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace shunt::document {

inline constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20;
inline constexpr int kMaxNesting = 32;

/// Stops just past kMaxFileBytes, so that an endless file can be refused too.
std::string read_file(const std::string& path);
/// Replaces a regular file whole or not at all.
void write_file(const std::string& path, std::string_view bytes);

/// A file's bytes as UTF-8. Refuses those that are too many, blank, or damaged UTF-16 or UTF-32.
std::string to_text(std::string_view bytes);
/// How many lines end between two offsets. A line ends with LF, CR LF or CR.
std::size_t count_line_ends(std::string_view text, std::size_t begin, std::size_t end);

/// Throws unless `version` lies between 1 and `newest`.
void check_version(std::uint32_t version, std::uint32_t newest);
/// Throws unless the text of `field` is printable UTF-8.
void check_printable(std::string_view field, std::string_view text);

}  // namespace shunt::document
