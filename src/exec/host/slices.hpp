// Writes and reads the start of a slice, for collectives and transfers alike.
#pragma once

#include <cstring>
#include <span>

#include "base/fail.hpp"
#include "wire/context.hpp"
#include "wire/slice.hpp"

namespace shunt::exec {

/// In place of a context's mask: there is no context, and the payload follows the header with no padding. Up to 16
/// bytes then share one cache line with the header and the transport's flag. Only for shared memory.
inline constexpr std::uint64_t kPacked = std::uint64_t{1} << wire::word::kCount;
inline constexpr std::size_t kMostPacked = 2 * wire::kCacheLine - wire::kFramePrefix - sizeof(wire::SliceHeader);

constexpr std::size_t payload_start(const wire::SliceHeader& header) {
  if (header.context_mask == kPacked) return sizeof header;
  return header.context_mask == 0 ? wire::payload_offset(0) : wire::payload_offset(header.context_mask);
}

/// Field by field, since loading as a whole what was just stored in parts stalls the processor. The link's part is the
/// multiplexer's to write.
inline void write_fields(std::byte* room, const wire::SliceHeader& header, std::uint64_t context_mask) {
  std::memcpy(room + offsetof(wire::SliceHeader, call), &header.call, sizeof header.call);
  std::memcpy(room + offsetof(wire::SliceHeader, signature), &header.signature, sizeof header.signature);
  std::memcpy(room + offsetof(wire::SliceHeader, plan), &header.plan, sizeof header.plan);
  std::memcpy(room + offsetof(wire::SliceHeader, context_mask), &context_mask, sizeof context_mask);
}

/// Returns where the payload goes.
inline std::byte* write_packed_header(std::span<std::byte> room, const wire::SliceHeader& header) {
  write_fields(room.data(), header, kPacked);
  return room.data() + sizeof header;
}

/// Returns the room for the payload, a whole number of cache lines. `context` is null on all but a message's first
/// slice of round 0.
inline std::span<std::byte> write_header(std::span<std::byte> room, const wire::SliceHeader& header,
                                         const wire::Context* context) {
  const std::uint64_t mask = context != nullptr ? context->mask() : 0;
  write_fields(room.data(), header, mask);
  std::byte* next = room.data() + sizeof header;
  wire::Context::for_each(mask, [&](int index) {
    const std::uint64_t word = context->greatest(index);
    std::memcpy(next, &word, sizeof word);
    next += sizeof word;
  });
  return room.subspan(wire::payload_offset(mask), room.size() - wire::kMaxPayloadOffset);
}

inline wire::SliceHeader read_header(std::span<const std::byte> slice) {
  wire::SliceHeader header{};
  std::memcpy(&header, slice.data(), sizeof header);
  if (slice.size() < payload_start(header)) fail(ErrorCode::internal, "a slice was cut short");
  return header;
}

inline void merge_context(std::span<const std::byte> slice, const wire::SliceHeader& header, wire::Context& context) {
  const std::byte* next = slice.data() + sizeof header;
  wire::Context::for_each(header.context_mask & ~kPacked, [&](int index) {
    std::uint64_t word = 0;
    std::memcpy(&word, next, sizeof word);
    context.raise(index, word);
    next += sizeof word;
  });
}

}  // namespace shunt::exec
