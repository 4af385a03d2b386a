#include "group.hpp"

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "core.h"

namespace shunt::nccl {
namespace {

/// A group's operations on one communicator.
struct Batch {
  std::shared_ptr<Member> member;
  std::vector<Operation> operations;
};

struct Group {
  int depth = 0;
  std::optional<Failure> failure;
  std::vector<Batch> batches;
  std::vector<Creation> creations;
};

thread_local Group open_group;

struct Started {
  std::shared_ptr<Communicator> communicator;
  Request request;
};

/// If one communicator refuses its batch, those already started may be waiting for it, and only an abort takes the
/// buffers back from them.
std::vector<Started> start_all(const std::vector<Batch>& batches) {
  std::vector<Started> started;
  started.reserve(batches.size());
  try {
    for (const Batch& batch : batches) {
      const std::shared_ptr<Communicator> communicator = batch.member->ready();
      started.push_back({communicator, communicator->start(batch.operations)});
    }
  } catch (...) {
    for (const Started& batch : started) batch.communicator->abort();
    throw;
  }
  return started;
}

/// Waits on after a failure, since the caller takes all its buffers back when the group ends.
void wait_for_all(const std::vector<Started>& started) {
  std::exception_ptr failure;
  for (const Started& batch : started) {
    try {
      batch.request.wait();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

ncclResult_t run(const Group& group) {
  if (group.failure) {
    for (const Creation& creation : group.creations) creation.member->fail(*group.failure);
    group.failure->raise();
  }
  if (group.batches.size() == 1) {
    group.batches.front().member->ready()->run(group.batches.front().operations);
  } else {
    wait_for_all(start_all(group.batches));
  }
  return create(group.creations);
}

ncclResult_t end_group() {
  if (open_group.depth == 0) refuse_usage("this thread has no open group");
  return --open_group.depth > 0 ? ncclSuccess : run(std::exchange(open_group, {}));
}

void refuse_mixing_if(bool mixed) {
  if (mixed) refuse_usage("a group may create communicators or communicate, but not both");
}

}  // namespace

void submit(const std::shared_ptr<Member>& member, const Operation& operation) {
  const std::shared_ptr<Communicator> communicator = member->ready();
  if (open_group.depth == 0) return communicator->run(operation);
  communicator->check(operation);
  refuse_mixing_if(!open_group.creations.empty());
  std::vector<Batch>& batches = open_group.batches;
  const auto batch = std::ranges::find(batches, member, &Batch::member);
  (batch != batches.end() ? *batch : batches.emplace_back(Batch{member, {}})).operations.push_back(operation);
}

ncclResult_t submit(const Creation& creation) {
  if (open_group.depth == 0) return create({creation});
  refuse_mixing_if(!open_group.batches.empty());
  open_group.creations.push_back(creation);
  return ncclSuccess;
}

void spoil_group() noexcept {
  if (open_group.depth > 0 && !open_group.failure) open_group.failure = Failure::current();
}

}  // namespace shunt::nccl

using namespace shunt::nccl;

ncclResult_t ncclGroupStart() {
  ++open_group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() { return guard(__func__, end_group); }

ncclResult_t ncclGroupSimulateEnd(void* /*estimate*/) {
  const ncclResult_t result = guard_in_group(
      __func__, [] { throw shunt::Error(shunt::ErrorCode::unsupported, "not supported by this version of Shunt"); });
  if (open_group.depth > 0) guard(__func__, end_group);
  return result;
}
