// MSCCL's algorithm XML. docs/msccl.md says what each direction keeps.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schedule/model.hpp"

namespace shunt::schedule::msccl {

/// Before the name of an attribute of `algo` that is kept among a model's notes.
inline constexpr std::string_view kNotePrefix = "msccl.";

/// `text` is UTF-8. Refuses a wrong algorithm with the line and the cause. The name may be empty.
Model from_xml(std::string text);

struct Export {
  std::string text;
  std::vector<std::string> remarks;  ///< What the XML changes, or its runtimes do without.
};

/// Refuses a schedule that is wrong, or that MSCCL has no room for.
Export to_xml(const Model& model);

}  // namespace shunt::schedule::msccl
