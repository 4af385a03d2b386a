// Runtime calls about devices and errors.
#include <cstdio>
#include <cstdlib>

#include "memory.hpp"
#include "streams.hpp"

using namespace emulator;

namespace {

Word read_setting(const char* name, Word fallback, Word highest) {
  const char* text = std::getenv(name);
  if (text == nullptr || *text == '\0') return fallback;
  char* end = nullptr;
  const Word value = std::strtoull(text, &end, 10);
  if (*end == '\0' && *text != '-' && value <= highest) return value;
  fail(cudaErrorInitializationError, std::string(name) + " must be a number from 0 to " + std::to_string(highest));
}

void check_device(int device) { require(device >= 0 && device < settings().devices, cudaErrorInvalidDevice); }

int attribute_of(cudaDeviceAttr attribute, int device) {
  const std::pair<cudaDeviceAttr, int> values[] = {
      {cudaDevAttrMaxThreadsPerBlock, kMaxThreadsPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlock, kMaxSharedBytes},
      {cudaDevAttrWarpSize, 32},
      {cudaDevAttrClockRate, 1'000'000},
      {cudaDevAttrMultiProcessorCount, kMultiprocessors},
      {cudaDevAttrCanMapHostMemory, 1},
      {cudaDevAttrComputeMode, 0},
      {cudaDevAttrConcurrentKernels, 1},
      {cudaDevAttrPciBusId, device + 1},
      {cudaDevAttrPciDeviceId, 0},
      {cudaDevAttrUnifiedAddressing, 1},
      {cudaDevAttrPciDomainId, 0},
      {cudaDevAttrComputeCapabilityMajor, 8},
      {cudaDevAttrComputeCapabilityMinor, 0},
      {cudaDevAttrMemoryPoolsSupported, 1},
  };
  for (const auto& [known, value] : values) {
    if (known == attribute) return value;
  }
  fail(cudaErrorInvalidValue, "unknown device attribute " + std::to_string(attribute));
}

struct ErrorText {
  cudaError_t code;
  const char* name;
  const char* meaning;
};

#define ERROR_TEXT(name, meaning) \
  ErrorText { cuda##name, "cuda" #name, meaning }

constexpr ErrorText kErrors[] = {
    ERROR_TEXT(Success, "no error"),
    ERROR_TEXT(ErrorInvalidValue, "invalid argument"),
    ERROR_TEXT(ErrorMemoryAllocation, "out of memory"),
    ERROR_TEXT(ErrorInitializationError, "initialization error"),
    ERROR_TEXT(ErrorInvalidConfiguration, "invalid launch configuration"),
    ERROR_TEXT(ErrorInvalidDeviceFunction, "invalid device function"),
    ERROR_TEXT(ErrorNoDevice, "no device"),
    ERROR_TEXT(ErrorInvalidDevice, "invalid device ordinal"),
    ERROR_TEXT(ErrorInvalidKernelImage, "invalid kernel image"),
    ERROR_TEXT(ErrorDeviceUninitialized, "invalid device context"),
    ERROR_TEXT(ErrorMapBufferObjectFailed, "cannot map the memory"),
    ERROR_TEXT(ErrorPeerAccessUnsupported, "the devices have no peer access"),
    ERROR_TEXT(ErrorInvalidPtx, "cannot decode the PTX"),
    ERROR_TEXT(ErrorInvalidResourceHandle, "invalid resource handle"),
    ERROR_TEXT(ErrorIllegalState, "not allowed in the present state"),
    ERROR_TEXT(ErrorSymbolNotFound, "symbol not found"),
    ERROR_TEXT(ErrorNotReady, "not ready"),
    ERROR_TEXT(ErrorIllegalAddress, "illegal memory access"),
    ERROR_TEXT(ErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
    ERROR_TEXT(ErrorMisalignedAddress, "misaligned address"),
    ERROR_TEXT(ErrorNotSupported, "operation not supported"),
    ERROR_TEXT(ErrorStreamCaptureUnsupported, "not allowed during a capture"),
    ERROR_TEXT(ErrorStreamCaptureInvalidated, "an earlier error invalidated the capture"),
    ERROR_TEXT(ErrorStreamCaptureMerge, "would merge two captures"),
    ERROR_TEXT(ErrorStreamCaptureUnmatched, "the capture did not begin in this stream"),
    ERROR_TEXT(ErrorStreamCaptureUnjoined, "the capture has unjoined work"),
    ERROR_TEXT(ErrorStreamCaptureIsolation, "a capture would depend on uncaptured work"),
    ERROR_TEXT(ErrorStreamCaptureImplicit, "the legacy stream would depend on a capturing stream"),
    ERROR_TEXT(ErrorCapturedEvent, "the event was last recorded in a capture"),
    ERROR_TEXT(ErrorStreamCaptureWrongThread, "the capture began in another thread"),
};

ErrorText text_of(cudaError_t code) {
  for (const ErrorText& text : kErrors) {
    if (text.code == code) return text;
  }
  return ERROR_TEXT(ErrorUnknown, "unknown error");
}

}  // namespace

const Settings& emulator::settings() {
  static const Settings instance = [] {
    const bool weak_memory = read_setting("CUDA_EMULATOR_WEAK", 0, 1) != 0;
    return Settings{.devices = static_cast<int>(read_setting("CUDA_EMULATOR_DEVICES", 8, kMaxDevices)),
                    .weak_memory = weak_memory,
                    .peer_access = read_setting("CUDA_EMULATOR_PEER_ACCESS", 1, 1) != 0,
                    .random_order = weak_memory || std::getenv("CUDA_EMULATOR_SEED") != nullptr,
                    .seed = read_setting("CUDA_EMULATOR_SEED", 0, UINT64_MAX)};
  }();
  return instance;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit's header abbreviates them.
const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).meaning; }

cudaError_t cudaGetLastError() {
  const cudaError_t last = std::exchange(this_thread().last_error, cudaSuccess);
  return last != cudaSuccess ? last : sticky_error(this_thread().device).load();
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (count != nullptr) *count = 0;
  return call([&] { out(count) = settings().devices; });
}

cudaError_t cudaGetDevice(int* device) {
  return call([&] { out(device) = this_thread().device; });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] {
    check_device(device);
    this_thread().device = device;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return call([&] {
    check_device(device);
    out(value) = attribute_of(attribute, device);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call([&] {
    check_device(device);
    out(properties) = {};
    std::snprintf(properties->name, sizeof properties->name, "Emulated GPU");
#ifndef CUDA_EMULATOR_HEADER
    properties->uuid.bytes[0] = static_cast<char>(device + 1);
    properties->totalGlobalMem = kDeviceBytes;
    properties->sharedMemPerBlock = kMaxSharedBytes;
    properties->maxThreadsPerBlock = kMaxThreadsPerBlock;
    properties->multiProcessorCount = kMultiprocessors;
    properties->warpSize = attribute_of(cudaDevAttrWarpSize, device);
    properties->major = attribute_of(cudaDevAttrComputeCapabilityMajor, device);
    properties->pciBusID = attribute_of(cudaDevAttrPciBusId, device);
    properties->canMapHostMemory = properties->unifiedAddressing = properties->concurrentKernels = 1;
#endif
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call([] {
    refuse_if_device_captures(this_thread().device);
    wait_for_device(this_thread().device);
    check_health(this_thread().device);
  });
}

cudaError_t cudaDeviceReset() {
  return call([] {
    const int device = this_thread().device;
    wait_for_device(device);
    for (const AllocationPointer& allocation : allocations_of(device)) deallocate(*allocation);
    sticky_error(device) = cudaSuccess;
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return call([&] {
    check_device(device);
    check_device(peer);
    out(can_access) = static_cast<int>(device != peer && settings().peer_access);
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return call([&] {
    check_device(peer);
    require(flags == 0);
    require(peer != this_thread().device, cudaErrorInvalidDevice);
    require(settings().peer_access, cudaErrorPeerAccessUnsupported);
    require(enable_peer_access(this_thread().device, peer), cudaErrorPeerAccessAlreadyEnabled);
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
