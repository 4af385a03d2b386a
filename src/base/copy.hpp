#pragma once

#include <cstddef>

namespace shunt {

/// As memcpy, but of a steady speed for any pair of addresses.
void copy_bytes(std::byte* target, const std::byte* source, std::size_t size);

/// Stores straight to memory where the processor can, which spares fetching the target's lines and evicting others.
/// The stores are ordered before any that follow the next `finish_streaming` of this thread.
void stream_bytes(std::byte* target, const std::byte* source, std::size_t size);
void finish_streaming();
/// Returns once this thread's stores of either kind have left the core. It is for timing them, and orders nothing.
void wait_for_stores();

/// The bytes of the last cache that a rank can count on, beside a peer.
std::size_t cache_of_a_rank();

}  // namespace shunt
