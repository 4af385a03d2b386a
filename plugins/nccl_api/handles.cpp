#include "handles.hpp"

#include <cstdint>
#include <map>
#include <mutex>

#include "errors.hpp"

namespace shunt::nccl {
namespace {

struct Handles {
  std::mutex mutex;
  std::uintptr_t issued = 0;
  std::map<ncclComm_t, std::shared_ptr<Member>> members;
};

// Never destroyed: exit must not wait for a communicator that the application left open.
Handles& handles() {
  static auto* const instance = new Handles;
  return *instance;
}

}  // namespace

ncclComm_t add_handle(std::shared_ptr<Member> member) {
  const std::scoped_lock lock(handles().mutex);
  auto* const handle = reinterpret_cast<ncclComm_t>(++handles().issued);
  handles().members.emplace(handle, std::move(member));
  return handle;
}

std::shared_ptr<Member> find_member(ncclComm_t handle) {
  if (handle == nullptr) refuse_argument("the communicator is null");
  const std::scoped_lock lock(handles().mutex);
  const auto found = handles().members.find(handle);
  if (found == handles().members.end()) refuse_argument("the communicator was destroyed or aborted, or never made");
  return found->second;
}

void remove_handle(ncclComm_t handle) {
  std::unique_lock lock(handles().mutex);
  const auto removed = handles().members.extract(handle);
  lock.unlock();  // Destroying a member may wait.
}

}  // namespace shunt::nccl
