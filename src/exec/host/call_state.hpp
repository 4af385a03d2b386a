#pragma once

#include <algorithm>
#include <vector>

#include "exec/arithmetic.hpp"
#include "exec/call.hpp"
#include "exec/lane_layout.hpp"
#include "exec/slices.hpp"
#include "wire/context.hpp"

namespace shunt::exec {

/// What the parts of the running call share.
struct CallState {
  /// Throws unless a slice from `peer` is of this call, merges its context, and returns where its payload starts.
  ///
  /// A rank with no new plan casts no vote, which keeps the usual context empty. So among the slices that carry all
  /// that their sender knows, a missing vote counts as one for no plan.
  std::size_t open(std::span<const std::byte> slice, const wire::Signature& expected, std::uint32_t peer,
                   bool carries_context) {
    const wire::SliceHeader theirs = read_header(slice);
    if (theirs.signature != expected || theirs.call != header.call || theirs.plan != header.plan)
      refuse(slice, expected, peer);
    const bool they_vote = (theirs.context_mask >> wire::word::kLeastVote & 1) != 0;
    if (carries_context && they_vote != context.has(wire::word::kLeastVote)) context.lower(wire::word::kLeastVote, 0);
    if (theirs.context_mask != kPacked) merge_context(slice, theirs, context);
    return payload_start(theirs);
  }
  /// For after a commit. If the multiplexer has bytes left, the call goes on until they are out.
  void flush(link::Multiplexer& multiplexer) {
    if (!multiplexer.flush() && std::ranges::count(unflushed, &multiplexer) == 0) unflushed.push_back(&multiplexer);
  }

  Job job;
  const Operation* operation = nullptr;
  const std::byte* input = nullptr;
  bool streams_output = false;  ///< It is too large for the caches.
  std::uint64_t number = 0;
  wire::SliceHeader header{};
  wire::Context context;
  Arithmetic arithmetic;
  std::vector<link::Multiplexer*> unflushed;

 private:
  [[noreturn]] void refuse(std::span<const std::byte> slice, const wire::Signature& expected, std::uint32_t peer) const;
};

}  // namespace shunt::exec
