// bench-cuda.so: the only part of the command that links CUDA.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <type_traits>

#include "cli/bench/cuda.hpp"

namespace shunt::cli {
namespace {

void check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  throw Error(ErrorCode::system, std::string("CUDA cannot ") + action + ": " + cudaGetErrorString(result));
}

template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

class RuntimeStream final : public CudaStream {
 public:
  explicit RuntimeStream(int device) : device_(device) {
    select();
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    stream_.reset(stream, cudaStreamDestroy);
  }

  [[nodiscard]] int device() const override { return device_; }
  [[nodiscard]] Stream handle() const override { return stream_.get(); }
  void select() const override { check(cudaSetDevice(device_), "select the device"); }

  std::shared_ptr<std::byte> allocate(std::size_t size) override {
    select();
    void* memory = nullptr;
    check(cudaMalloc(&memory, size), "allocate a buffer");
    return {static_cast<std::byte*>(memory), cudaFree};
  }

  void enqueue_copy(void* target, const void* source, std::size_t size) override {
    select();
    if (size > 0) check(cudaMemcpyAsync(target, source, size, cudaMemcpyDefault, handle()), "copy");
  }

  void wait() override {
    select();
    check(cudaStreamSynchronize(handle()), "finish a stream's work");
  }

  void begin_capture() override {
    select();
    check(cudaStreamBeginCapture(handle(), cudaStreamCaptureModeRelaxed), "begin a capture");
  }

  std::function<void()> end_capture() override {
    select();
    cudaGraph_t captured = nullptr;
    check(cudaStreamEndCapture(handle(), &captured), "end a capture");
    const Owned<cudaGraph_t> graph(captured, cudaGraphDestroy);
    cudaGraphExec_t made = nullptr;
    check(cudaGraphInstantiate(&made, graph.get(), 0), "instantiate a graph");
    return [this, executable = Owned<cudaGraphExec_t>(made, cudaGraphExecDestroy)] {
      select();
      check(cudaGraphLaunch(executable.get(), handle()), "launch a graph");
    };
  }

 private:
  int device_;
  Owned<cudaStream_t> stream_;
};

class Runtime final : public Cuda {
 public:
  int count_devices() override {
    int count = 0;
    check(cudaGetDeviceCount(&count), "find a device");
    check(count > 0 ? cudaSuccess : cudaErrorNoDevice, "find a device");
    return count;
  }

  bool is_emulated() override { return find_driver() == nullptr; }

  DeviceFacts describe(int device) override {
    DeviceFacts facts{"emulated device"};
    check(cudaDeviceGetAttribute(&facts.major, cudaDevAttrComputeCapabilityMajor, device), "describe a device");
    check(cudaDeviceGetAttribute(&facts.minor, cudaDevAttrComputeCapabilityMinor, device), "describe a device");
    if (void* driver = find_driver()) ask_driver(driver, device, facts);
    return facts;
  }

  std::unique_ptr<CudaStream> open_stream(int device) override { return std::make_unique<RuntimeStream>(device); }

 private:
  /// A runtime that finds devices without having loaded NVIDIA's driver has no GPU behind it.
  void* find_driver() {
    count_devices();
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver;
  }

  /// The runtime tells these in a struct that changes with its version, or at the price of a context on the device.
  static void ask_driver(void* driver, int ordinal, DeviceFacts& facts) {
    const auto get = reinterpret_cast<int (*)(int*, int)>(dlsym(driver, "cuDeviceGet"));
    const auto get_name = reinterpret_cast<int (*)(char*, int, int)>(dlsym(driver, "cuDeviceGetName"));
    const auto get_memory = reinterpret_cast<int (*)(std::size_t*, int)>(dlsym(driver, "cuDeviceTotalMem_v2"));
    int device = 0;
    std::array<char, 256> name{"unnamed GPU"};
    if (get != nullptr && get_name != nullptr && get_memory != nullptr && get(&device, ordinal) == 0) {
      get_name(name.data(), name.size(), device);
      get_memory(&facts.memory_bytes, device);
    }
    facts.name = name.data();
  }
};

}  // namespace
}  // namespace shunt::cli

shunt::cli::Cuda* shunt_bench_cuda() {
  static shunt::cli::Runtime runtime;
  return &runtime;
}
