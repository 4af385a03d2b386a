// The memory through which a kernel exchanges slices with its peers' kernels, and with the proxy.
//
// Every counter has one writer and counts for ever, modulo 2^32. So nothing is reset between calls or plans, and no
// read-modify-write crosses a bus.
#pragma once

#include <cstddef>
#include <cstdint>

#include "wire/slice.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): device code shares this header.
namespace shunt::wire::device {

inline constexpr std::size_t kSlice = kNetworkSlice;
/// Counters with different writers lie this far apart.
inline constexpr std::size_t kApart = 128;

/// Block b of a collective's kernel uses queue b, and its context round uses kContextLane. Block b of a kernel of sends
/// and receives uses queue kTransferLane + b.
inline constexpr int kTransferBlocks = 8;
inline constexpr int kInboxQueues = kTransferLane + kTransferBlocks;
inline constexpr std::uint32_t kDepth = 4;

/// Tells the proxy what to do with a slot.
struct Errand {
  std::uint32_t peer;
  std::uint16_t rail;
  std::uint8_t lane;
  std::uint8_t sends;
};

struct alignas(kApart) Slot {
  Errand errand;
  alignas(kCacheLine) std::uint64_t size;
  std::byte frame[frame_capacity(kSlice)];
};
static_assert(offsetof(Slot, frame) % kCacheLine == kFramePrefix);

/// The low-latency protocol, for calls up to kMostFlaggedBytes. Each 8 bytes on the wire hold 4 of data and a flag, and
/// arrive together. So a receiver polls the data itself, and neither side needs a fence.
inline constexpr std::uint64_t kMostFlaggedBytes = 64 << 10;
inline constexpr std::size_t kFlaggedSlice = 8 << 10;

/// A frame before its flags are added, or after they are removed.
struct alignas(16) PlainFrame {
  std::uint64_t size;
  std::byte frame[frame_capacity(kFlaggedSlice)];
};

struct alignas(16) FlaggedPair {
  std::uint64_t low;
  std::uint64_t high;
};

inline constexpr std::size_t kFlaggedPairs = sizeof(PlainFrame) / sizeof(std::uint64_t);

/// One rank's end of a queue to and from a peer on its host. It starts as zeros.
struct Queue {
  // The peer writes these.
  alignas(kApart) std::uint32_t arrived;
  std::uint32_t released;
  std::uint32_t flagged_released;
  alignas(kApart) FlaggedPair flagged[kDepth][kFlaggedPairs];

  alignas(kApart) std::uint32_t sent;
  std::uint32_t received;
  std::uint32_t flagged_sent;
  std::uint32_t flagged_received;
};

/// What one peer writes to, in this rank's device memory.
struct Inbox {
  Queue queues[kInboxQueues];
  Slot slots[kInboxQueues][kDepth];
};

/// Both are null for a peer that only the proxy reaches.
struct Peer {
  Inbox* own;
  Inbox* theirs;
};

inline constexpr std::uint32_t kPortDepth = 2;

/// Errands that the proxy carries out in order, in host memory that the device maps. A block's sends and its receives
/// each have a port, since each list runs in order. So does each transfer of a kernel, since they may not wait for
/// each other. The memory is thus the same for any number of peers.
struct Port {
  alignas(kApart) std::uint32_t requested;
  alignas(kApart) std::uint32_t served;
  Slot slots[kPortDepth];
};

inline constexpr int kMaxTransfers = 64;
inline constexpr int kFirstTransferPort = 2 * (kContextLane + 1);
inline constexpr int kPorts = kFirstTransferPort + kMaxTransfers;

}  // namespace shunt::wire::device
// NOLINTEND(modernize-avoid-c-arrays)
