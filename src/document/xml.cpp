#include "document/xml.hpp"

#include "base/text.hpp"
#include "document/file.hpp"

namespace shunt::document {

Xml::Xml(std::string text) : text_(std::move(text)) {
  const pugi::xml_parse_result result =
      document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!result) {
    refuse("line {}: it is not well-formed XML, or is cut short: {}", 1 + count_line_ends(text_, 0, result.offset),
           to_lower(result.description()));
  }
  check_nesting(root(), 1);
}

std::size_t Xml::line_of(pugi::xml_node element) const {
  return 1 + count_line_ends(text_, 0, std::max<std::ptrdiff_t>(element.offset_debug(), 0));
}

void Xml::check_nesting(pugi::xml_node element, int depth) const {
  if (depth > kMaxNesting)
    refuse("line {}: it nests deeper than the limit of {} levels", line_of(element), kMaxNesting);
  for (const pugi::xml_node child : element.children()) check_nesting(child, depth + 1);
}

}  // namespace shunt::document
