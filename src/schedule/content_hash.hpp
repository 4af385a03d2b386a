#pragma once

#include <cstdint>

#include "schedule/model.hpp"

namespace shunt::schedule {

/// Covers every field, the name included. It is taken from the model, since protobuf's bytes are not canonical.
std::uint64_t content_hash(const Model& model);

}  // namespace shunt::schedule
