// Runtime calls that allocate, copy and share memory.
#include <cstring>

#include "memory.hpp"
#include "streams.hpp"

using namespace emulator;

namespace {

AllocationPointer allocation_at(const void* pointer) { return find_allocation(reinterpret_cast<Word>(pointer)); }

AllocationPointer allocation_starting_at(const void* pointer) {
  AllocationPointer allocation = allocation_at(pointer);
  require(allocation && allocation->pointer() == pointer);
  return allocation;
}

/// One side of a copy.
struct Range {
  Range(const void* pointer, std::size_t size) : allocation(allocation_at(pointer)) {
    require(pointer != nullptr);
    if (allocation && !allocation->holds(reinterpret_cast<Word>(pointer), size)) {
      fail(cudaErrorInvalidValue, "a range of " + std::to_string(size) + " bytes overruns its allocation");
    }
    bytes = allocation ? allocation->bytes_at(pointer) : static_cast<std::byte*>(const_cast<void*>(pointer));
  }

  [[nodiscard]] bool is_pageable() const { return !allocation; }
  [[nodiscard]] bool is_on_device() const { return allocation && allocation->origin != Origin::host; }

  AllocationPointer allocation;
  std::byte* bytes;
};

void check_direction(const Range& target, const Range& source, cudaMemcpyKind kind) {
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if ((to_device && target.is_pageable()) || (from_device && source.is_pageable())) {
    fail(cudaErrorInvalidValue, "a copy takes for device memory what is not, or has been freed");
  }
}

/// As in CUDA, an asynchronous copy has finished with pageable memory when it returns, and a synchronous copy between
/// devices does not wait.
void copy(void* to, const void* from, std::size_t size, cudaMemcpyKind kind, Stream& stream, bool is_synchronous) {
  const int device = stream.device;
  check_health(device);
  if (size == 0) return;
  const Range target(to, size);
  const Range source(from, size);
  check_direction(target, source, kind);
  const bool waits = target.is_pageable() || (is_synchronous && !(target.is_on_device() && source.is_on_device()));
  const Work work = [=] { std::memmove(target.bytes, source.bytes, size); };
  if (stream.captured.capture || (!waits && !source.is_pageable())) return stream.submit(work);
  if (waits) {
    wait_for(stream.enqueue(work));
    return check_health(device);
  }
  stream.enqueue([target, staged = std::vector(source.bytes, source.bytes + size)] {
    std::memcpy(target.bytes, staged.data(), staged.size());
  });
}

void* allocate_now(Origin origin, std::size_t size) {
  refuse_in_capture();
  check_health(this_thread().device);
  return size == 0 ? nullptr : allocate(origin, this_thread().device, size)->pointer();
}

void free_when_idle(const AllocationPointer& allocation, int device) {
  refuse_in_capture();
  wait_for_device(device);
  deallocate(*allocation);
  check_health(device);
}

/// Work that frees an allocation when it is dropped: after running in a stream, or with the last copy of a graph.
Work free_when_dropped(const AllocationPointer& allocation) {
  const std::shared_ptr<void> owner(nullptr, [allocation](void* /*none*/) { deallocate(*allocation); });
  return [owner] {};
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit's header abbreviates them.
cudaError_t cudaMalloc(void** pointer, std::size_t size) {
  return call([&] { out(pointer) = allocate_now(Origin::device, size); });
}

cudaError_t cudaHostAlloc(void** pointer, std::size_t size, unsigned /*flags*/) {
  return call([&] { out(pointer) = allocate_now(Origin::host, size); });
}

cudaError_t cudaFree(void* pointer) {
  return call([&] {
    if (pointer == nullptr) return;
    const AllocationPointer allocation = allocation_starting_at(pointer);
    require(allocation->origin == Origin::device || allocation->origin == Origin::pool);
    free_when_idle(allocation, allocation->device);
  });
}

cudaError_t cudaFreeHost(void* pointer) {
  return call([&] {
    if (pointer == nullptr) return;
    const AllocationPointer allocation = allocation_starting_at(pointer);
    require(allocation->origin == Origin::host);
    free_when_idle(allocation, allocation->device);
  });
}

cudaError_t cudaMallocAsync(void** pointer, std::size_t size, cudaStream_t handle) {
  return call([&] {
    Stream& stream = find_stream(handle);
    check_health(stream.device);
    out(pointer) = nullptr;
    if (size == 0) return;
    const AllocationPointer allocation = allocate(Origin::pool, stream.device, size);
    if (stream.captured.capture) stream.submit([allocation] { allocation->poison(); });
    *pointer = allocation->pointer();
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t handle) {
  return call([&] {
    Stream& stream = find_stream(handle);
    if (pointer == nullptr) return;
    const AllocationPointer allocation = allocation_starting_at(pointer);
    require(allocation->origin == Origin::pool || (allocation->origin == Origin::device && !stream.captured.capture));
    stream.submit(free_when_dropped(allocation));
  });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return call([&] {
    out(free) = out(total) = kDeviceBytes;
    for (const AllocationPointer& allocation : allocations_of(this_thread().device)) {
      if (allocation->origin == Origin::device || allocation->origin == Origin::pool) {
        *free -= std::min(*free, allocation->size);
      }
    }
  });
}

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t size, cudaMemcpyKind kind) {
  return call([&] { copy(target, source, size, kind, find_stream(nullptr), true); });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return call([&] { copy(target, source, size, kind, find_stream(stream), false); });
}

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t size, cudaStream_t handle) {
  return call([&] {
    Stream& stream = find_stream(handle);
    check_health(stream.device);
    if (size == 0) return;
    const AllocationPointer allocation = Range(pointer, size).allocation;
    require(allocation != nullptr);
    stream.submit([=] { allocation->fill(pointer, value, size); });
  });
}

// As in CUDA, this waits only if the memory is the host's.
cudaError_t cudaMemset(void* pointer, int value, std::size_t size) {
  if (const cudaError_t error = cudaMemsetAsync(pointer, value, size, nullptr); error != cudaSuccess) return error;
  return call([&] {
    if (size != 0 && !Range(pointer, size).is_on_device()) wait_for(find_stream(nullptr).last);
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call([&] {
    auto* place = const_cast<void*>(pointer);
    const AllocationPointer allocation = allocation_at(pointer);
    if (!allocation) {
      out(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, place};
    } else if (allocation->origin == Origin::host) {
      out(attributes) = {cudaMemoryTypeHost, allocation->device, place, place};
    } else {
      out(attributes) = {cudaMemoryTypeDevice, allocation->device,
                         can_reach(this_thread().device, *allocation) ? place : nullptr};
    }
  });
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return call([&] { out(handle) = export_allocation(*allocation_starting_at(pointer)); });
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
  return call([&] {
    require(flags == cudaIpcMemLazyEnablePeerAccess);
    check_health(this_thread().device);
    out(pointer) = import_allocation(handle, this_thread().device)->pointer();
  });
}

cudaError_t cudaIpcCloseMemHandle(void* pointer) {
  return call([&] {
    const AllocationPointer allocation = allocation_starting_at(pointer);
    require(allocation->origin == Origin::import);
    free_when_idle(allocation, allocation->importer);
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
