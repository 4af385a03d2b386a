#pragma once

#include <cstddef>

namespace shunt {

/// As memcpy, but of a steady speed for any pair of addresses.
void copy_bytes(std::byte* target, const std::byte* source, std::size_t size);

/// Stores straight to memory where the processor can, which spares fetching the target's lines and evicting others.
/// The stores are ordered before any that follow the next `finish_streaming` of this thread.
void stream_bytes(std::byte* target, const std::byte* source, std::size_t size);
void finish_streaming();

/// An output of this size would be gone from the caches before anything read it.
std::size_t least_bytes_to_stream();

}  // namespace shunt
