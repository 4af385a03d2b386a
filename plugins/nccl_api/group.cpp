#include "group.hpp"

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "core.h"
#include "devices.hpp"

namespace shunt::nccl {
namespace {

/// A group's operations on one communicator.
struct Batch {
  std::shared_ptr<Member> member;
  std::vector<Operation> on_host;
  std::vector<Operation> on_device;
  std::vector<Stream> streams;  ///< Those of the device's operations, each once.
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
  std::optional<Request> request;  ///< For the operations on the host.
};

/// If one communicator refuses its batch, those already started may be waiting for it, and only an abort takes the
/// buffers back from them.
std::vector<Started> start_all(const std::vector<Batch>& batches) {
  std::vector<Started> started;
  started.reserve(batches.size());
  try {
    for (const Batch& batch : batches) {
      const std::shared_ptr<Communicator> communicator = batch.member->ready();
      if (!batch.on_device.empty()) {
        communicator->enqueue(batch.on_device, batch.streams);
        started.push_back({communicator, std::nullopt});
      }
      if (!batch.on_host.empty()) started.push_back({communicator, communicator->start(batch.on_host)});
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
      if (batch.request) batch.request->wait();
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
  if (group.batches.size() == 1 && group.batches.front().on_device.empty()) {
    group.batches.front().member->ready()->run(group.batches.front().on_host);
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

Batch& batch_of(const std::shared_ptr<Member>& member) {
  const auto batch = std::ranges::find(open_group.batches, member, &Batch::member);
  return batch != open_group.batches.end() ? *batch : open_group.batches.emplace_back(Batch{member});
}

}  // namespace

void submit(const std::shared_ptr<Member>& member, const Operation& operation, Stream stream) {
  const std::shared_ptr<Communicator> communicator = member->ready();
  const bool on_device = runs_on_device(*communicator, operation, stream);
  if (open_group.depth == 0) return on_device ? communicator->enqueue(operation, stream) : communicator->run(operation);
  communicator->check(operation);
  refuse_mixing_if(!open_group.creations.empty());
  Batch& batch = batch_of(member);
  (on_device ? batch.on_device : batch.on_host).push_back(operation);
  if (on_device && std::ranges::count(batch.streams, stream) == 0) batch.streams.push_back(stream);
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
