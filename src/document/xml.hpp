#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "base/fail.hpp"

namespace shunt::document {

/// A parsed XML document that knows the line of each element.
class Xml {
 public:
  /// `text` is UTF-8. Refuses it, with the line, if it is malformed or nests deeper than kMaxNesting.
  explicit Xml(std::string text);

  [[nodiscard]] pugi::xml_node root() const { return document_.document_element(); }
  /// Takes time in the size of the text, so it is for errors.
  [[nodiscard]] std::size_t line_of(pugi::xml_node element) const;

  /// Runs `action`, and puts the line of `element` before the message of any Error.
  template <typename Action>
  auto at(pugi::xml_node element, Action action) const {
    return located([&] { return fmt::format("line {}", line_of(element)); }, action);
  }

 private:
  void check_nesting(pugi::xml_node element, int depth) const;

  std::string text_;
  pugi::xml_document document_;
};

}  // namespace shunt::document
