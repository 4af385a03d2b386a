// Which device a communicator uses, and which of its calls run there.
#pragma once

#include <optional>

#include "shunt/shunt.hpp"

namespace shunt::nccl {

/// The options that bind a new communicator to `wanted`, or else to the calling thread's device. SHUNT_DEVICE in the
/// environment outranks both, and where there is no CUDA device the communicator is host-only.
Options choose_device(std::optional<int> wanted);

bool runs_on_device(const Communicator& communicator, const Operation& operation, Stream stream);

}  // namespace shunt::nccl
