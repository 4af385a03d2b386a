// Calls run at once, or wait for the end of the calling thread's group.
#pragma once

#include <memory>

#include "creation.hpp"
#include "errors.hpp"
#include "member.hpp"

namespace shunt::nccl {

void submit(const std::shared_ptr<Member>& member, const Operation& operation, Stream stream);
ncclResult_t submit(const Creation& creation);

/// Makes the open group, if any, fail with the exception being handled.
void spoil_group() noexcept;

/// `guard` for a call that may be part of a group. If it is refused, the rest of the group would wait for it in vain,
/// so nothing in the group is started.
template <typename Body>
ncclResult_t guard_in_group(const char* function, Body body) noexcept {
  return guard(function, [&] {
    try {
      return body();
    } catch (...) {
      spoil_group();
      throw;
    }
  });
}

}  // namespace shunt::nccl
