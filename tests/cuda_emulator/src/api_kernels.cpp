// Runtime calls that load and launch kernels, and those that clang generates for a CUDA program.
#include <cstring>

#include "machine.hpp"
#include "streams.hpp"

using namespace emulator;

namespace {

struct Library {
  const char* image;  ///< Read at first use if it is part of the program.
  std::unique_ptr<Module> module;
  std::map<std::string, void*> handles;

  /// A kernel that cannot be decoded is a sticky error, because programs seldom check what a launch returns.
  std::shared_ptr<const Kernel> kernel(const std::string& name) {
    try {
      if (!module) module = std::make_unique<Module>(image);
      return module->kernel(name);
    } catch (const Failure& failure) {
      if (failure.code != cudaErrorSymbolNotFound) sticky_error(this_thread().device) = failure.code;
      throw;
    }
  }
};

struct Function {
  Library* library;
  std::string name;
};

/// Finds a function by the address of its stub in the program.
std::map<const void*, const void*>& stub_handles() {
  static auto* instance = new std::map<const void*, const void*>;
  return *instance;
}

Library& find_library(const void* handle) { return *static_cast<Library*>(find_object("library", handle).get()); }

void* handle_of(Library& library, const std::string& name) {
  void*& handle = library.handles[name];
  if (handle == nullptr) handle = add_object("kernel", std::make_shared<Function>(Function{&library, name}));
  return handle;
}

std::shared_ptr<const Kernel> find_kernel(const void* handle) {
  if (const auto stub = stub_handles().find(handle); stub != stub_handles().end()) handle = stub->second;
  const auto& function = *static_cast<Function*>(find_object("kernel", handle).get());
  return function.library->kernel(function.name);
}

void unload(const void* handle) {
  for (const auto& [name, kernel] : find_library(handle).handles) remove_object("kernel", kernel);
  remove_object("library", handle);
}

std::vector<std::byte> pack_parameters(const Kernel& kernel, void** arguments) {
  require(arguments != nullptr || kernel.parameters.empty());
  std::vector<std::byte> bytes(kernel.parameter_bytes);
  for (const Variable& parameter : kernel.parameters) {
    std::memcpy(&bytes[parameter.address - window_of(Space::parameter)], *arguments++, parameter.size);
  }
  return bytes;
}

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};

void check_shape(const Configuration& configuration, const Kernel& kernel) {
  const auto& [grid, block, shared_bytes, stream] = configuration;
  require(grid.x > 0 && block.x > 0 && block.x <= kernel.max_threads, cudaErrorInvalidConfiguration);
  if (grid.y != 1 || grid.z != 1 || block.y != 1 || block.z != 1 || shared_bytes != 0) {
    fail(cudaErrorNotSupported, "only one-dimensional launches without dynamic shared memory are supported");
  }
}

/// Carries the values between <<< and >>> to the kernel's stub.
thread_local Configuration pushed_configuration;

struct FatBinaryWrapper {
  int magic;
  int version;
  const char* image;
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit's header abbreviates them.
cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*jit_options*/,
                                void** /*jit_values*/, unsigned /*jit_count*/, cudaLibraryOption* /*options*/,
                                void** /*values*/, unsigned /*count*/) {
  return call([&] {
    require(code != nullptr && library != nullptr);
    const auto loaded = std::make_shared<Library>();
    loaded->module = std::make_unique<Module>(static_cast<const char*>(code));
    *library = static_cast<cudaLibrary_t>(add_object("library", loaded));
  });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return call([&] {
    require(name != nullptr);
    find_library(library).kernel(name);
    out(kernel) = static_cast<cudaKernel_t>(handle_of(find_library(library), name));
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return call([&] { unload(library); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return call([&] {
    const auto kernel = find_kernel(function);
    out(attributes) = {.sharedSizeBytes = kernel->shared_bytes,
                       .constSizeBytes = kernel->constant_bytes.size(),
                       .localSizeBytes = kernel->local_bytes,
                       .maxThreadsPerBlock = static_cast<int>(kernel->max_threads),
                       .numRegs = static_cast<int>(kernel->register_words / kRowWords),
                       .ptxVersion = 80,
                       .binaryVersion = 80};
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          std::size_t /*shared_bytes*/) {
  return call([&] {
    require(threads > 0);
    out(blocks) = static_cast<unsigned>(threads) <= find_kernel(function)->max_threads ? kBlocksPerMultiprocessor : 0;
  });
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                             cudaStream_t handle) {
  return call([&] {
    Stream& stream = find_stream(handle);
    if (stream.device != this_thread().device) {
      fail(cudaErrorInvalidResourceHandle, "a launch names a stream that is not on the current device");
    }
    check_health(stream.device);
    const auto kernel = find_kernel(function);
    check_shape({grid, block, shared_bytes, handle}, *kernel);
    stream.submit([launch = Launch{kernel, pack_parameters(*kernel, arguments), grid.x, block.x, stream.device}] {
      run_grid(launch, sticky_error(launch.device));
    });
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

extern "C" {

void** __cudaRegisterFatBinary(const FatBinaryWrapper* wrapper) {
  const Entry entry;
  return static_cast<void**>(add_object("library", std::make_shared<Library>(Library{wrapper->image})));
}

void __cudaRegisterFatBinaryEnd(void** /*library*/) {}

void __cudaUnregisterFatBinary(void** library) {
  const Entry entry;
  unload(library);
}

/// The caller passes further arguments, which say nothing that the emulator needs.
void __cudaRegisterFunction(void** library, const void* stub, const char* name) {
  const Entry entry;
  stub_handles()[stub] = handle_of(find_library(library), name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream) {
  pushed_configuration = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes, cudaStream_t* stream) {
  *grid = pushed_configuration.grid;
  *block = pushed_configuration.block;
  *shared_bytes = pushed_configuration.shared_bytes;
  *stream = pushed_configuration.stream;
  return cudaSuccess;
}
}
