// Devices, and the functions of NCCL's API that allocate and register their memory.
#include "devices.hpp"

#include <strings.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

#include "handles.hpp"

namespace shunt::nccl {
namespace {

constexpr const char* kSetting = "SHUNT_DEVICE";

/// Until a communicator has asked for a device, no pointer is looked up, since that would start CUDA.
std::atomic<bool> uses_cuda = false;

class Allocations {
 public:
  /// Never destroyed, since CUDA may be gone by the time that the process exits.
  static Allocations& instance() {
    static auto* const allocations = new Allocations;
    return *allocations;
  }

  void* add(const std::shared_ptr<void>& memory) {
    const std::scoped_lock lock(mutex_);
    return owners_.insert_or_assign(memory.get(), memory).first->first;
  }

  void remove(void* pointer) {
    std::unique_lock lock(mutex_);
    const auto removed = owners_.extract(pointer);
    lock.unlock();  // Freeing waits for the device.
    if (removed.empty()) refuse_argument("the pointer was freed, or did not come from ncclMemAlloc");
  }

 private:
  std::mutex mutex_;
  std::map<void*, std::shared_ptr<void>> owners_;
};

void* add_registration(ncclComm_t comm, const void* buffer, std::size_t size, Registration kind) {
  const std::shared_ptr<Member> member = find_member(comm);
  if (buffer == nullptr && size > 0) refuse_argument("the buffer is null");
  return member->add_registration(kind);
}

void remove_registration(ncclComm_t comm, void* handle, Registration kind) {
  const std::shared_ptr<Member> member = find_member(comm);
  if (handle != nullptr) member->remove_registration(handle, kind);
}

}  // namespace

Options choose_device(std::optional<int> wanted) {
  const char* setting = std::getenv(kSetting);
  // "auto" is settled here, because the communicator joins on another thread, whose current device is 0.
  if (setting != nullptr && *setting != '\0' && strcasecmp(setting, "auto") != 0) {
    if (strcasecmp(setting, "none") != 0) uses_cuda = true;
    return {};
  }
  const std::optional<int> current = current_device();
  if (!current) return {{kSetting, "none"}};
  const int device = wanted.value_or(*current);
  if (device < 0) refuse_argument("there is no device " + std::to_string(device));
  uses_cuda = true;
  return {{kSetting, std::to_string(device)}};
}

bool runs_on_device(const Communicator& communicator, const Operation& operation, Stream stream) {
  if (stream != nullptr) return true;
  // An empty call's pointers may be null on some ranks only, and all ranks must choose alike.
  if (operation.count == 0) return communicator.device().has_value();
  return uses_cuda && (device_of(operation.output) || device_of(operation.input));
}

}  // namespace shunt::nccl

using namespace shunt::nccl;

ncclResult_t ncclMemAlloc(void** pointer, size_t size) {
  return guard(__func__, [&] {
    void*& place = required(pointer, "the place for the pointer");
    place = size > 0 ? Allocations::instance().add(shunt::allocate_on_device(size)) : nullptr;
  });
}

ncclResult_t ncclMemFree(void* pointer) {
  return guard(__func__, [&] {
    if (pointer != nullptr) Allocations::instance().remove(pointer);
  });
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void* buffer, size_t size, void** handle) {
  return guard(__func__, [&] {
    void*& place = required(handle, "the place for the handle");
    place = add_registration(comm, buffer, size, Registration::buffer);
  });
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void* handle) {
  return guard(__func__, [&] { remove_registration(comm, handle, Registration::buffer); });
}

// To a collective, a window is only a hint. All that would reach memory through one is refused.
ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* buffer, size_t size, ncclWindow_t* window, int flags) {
  return guard(__func__, [&] {
    ncclWindow_t& place = required(window, "the place for the window");
    if ((flags & ~NCCL_WIN_COLL_SYMMETRIC) != 0) {
      refuse_usage("the flags " + std::to_string(flags) + " are not supported by this version of Shunt");
    }
    place = static_cast<ncclWindow_t>(add_registration(comm, buffer, size, Registration::window));
  });
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window) {
  return guard(__func__, [&] { remove_registration(comm, window, Registration::window); });
}
