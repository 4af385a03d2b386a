// CUDA devices. Nothing here needs a CUDA header, and CUDA is loaded only when one of these is first called.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "shunt/error.hpp"

struct CUstream_st;

namespace shunt {

/// A cudaStream_t. Null is the legacy default stream.
using Stream = CUstream_st*;

/// The calling thread's CUDA device. Empty if the machine has none, or this build has no CUDA module.
SHUNT_API std::optional<int> current_device();

/// The device whose memory, managed or not, holds `pointer`. Empty for host memory.
SHUNT_API std::optional<int> device_of(const void* pointer);

/// Memory on the current device, which the last copy of the pointer frees.
SHUNT_API std::shared_ptr<void> allocate_on_device(std::size_t size);

}  // namespace shunt
