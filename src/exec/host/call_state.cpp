#include "exec/call_state.hpp"

#include "base/fail.hpp"

namespace shunt::exec {

void CallState::refuse(std::span<const std::byte> slice, const wire::Signature& expected, std::uint32_t peer) const {
  const wire::SliceHeader theirs = read_header(slice);
  if (theirs.signature == expected) {
    fail(ErrorCode::internal, "ranks {} and {} are out of step in collective {}", job.rank, peer, number);
  }
  if (describe(theirs.signature) == describe(expected)) {
    fail(ErrorCode::invalid_usage,
         "ranks differ in collective {}, all_to_all_v: rank {} sends {} elements to rank {} and expects {} back, but "
         "rank {} expects {} and sends {}",
         number, peer, theirs.signature.count, job.rank, theirs.signature.root, job.rank, expected.count,
         expected.root);
  }
  fail_as_different(number, job.rank, expected, peer, theirs.signature);
}

}  // namespace shunt::exec
