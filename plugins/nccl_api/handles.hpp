// An ncclComm_t is a number that is never used twice, not an address, so a stale one is an error and not a crash.
#pragma once

#include <memory>

#include "member.hpp"

namespace shunt::nccl {

ncclComm_t add_handle(std::shared_ptr<Member> member);
/// Throws for a handle that is null, removed or not ours.
std::shared_ptr<Member> find_member(ncclComm_t handle);
void remove_handle(ncclComm_t handle);

}  // namespace shunt::nccl
