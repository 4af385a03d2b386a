// What the command asks of CUDA. bench-cuda.so implements it, so that the command runs where there is no CUDA.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "shunt/device.hpp"

namespace shunt::cli {

struct DeviceFacts {
  std::string name;
  std::size_t memory_bytes = 0;
  int major = 0;  ///< With `minor`, the compute capability.
  int minor = 0;
};

/// A stream on one device. Every method makes that device the current one.
class CudaStream {
 public:
  virtual ~CudaStream() = default;

  [[nodiscard]] virtual int device() const = 0;
  [[nodiscard]] virtual Stream handle() const = 0;
  virtual void select() const = 0;
  virtual std::shared_ptr<std::byte> allocate(std::size_t size) = 0;
  virtual void enqueue_copy(void* target, const void* source, std::size_t size) = 0;
  virtual void wait() = 0;
  virtual void begin_capture() = 0;
  /// The result launches the graph on this stream.
  virtual std::function<void()> end_capture() = 0;
};

/// Failures are thrown as Errors.
class Cuda {
 public:
  /// At least 1.
  virtual int count_devices() = 0;
  /// Whether the devices are those of the tests' emulator.
  virtual bool is_emulated() = 0;
  virtual DeviceFacts describe(int device) = 0;
  virtual std::unique_ptr<CudaStream> open_stream(int device) = 0;

 protected:
  ~Cuda() = default;
};

/// Loads the module. Null in a host-only build; throws if the CUDA runtime is missing.
Cuda* find_cuda();

}  // namespace shunt::cli

extern "C" SHUNT_API shunt::cli::Cuda* shunt_bench_cuda();
