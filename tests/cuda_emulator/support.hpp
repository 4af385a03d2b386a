// Short ways to use the emulator in a test.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <string>

namespace emulator_test {

inline void check(cudaError_t error, int line = __builtin_LINE()) {
  if (error != cudaSuccess) throw std::runtime_error("line " + std::to_string(line) + ": " + cudaGetErrorName(error));
}

inline void expect(cudaError_t error, cudaError_t expected, int line = __builtin_LINE()) {
  EXPECT_STREQ(cudaGetErrorName(error), cudaGetErrorName(expected)) << "line " << line;
}

inline cudaError_t load(cudaLibrary_t* library, const char* image) {
  return cudaLibraryLoadData(library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
}

inline cudaLibrary_t test_kernels() {
  static cudaLibrary_t library = nullptr;
  if (library != nullptr) return library;
  std::ifstream file(KERNELS_PTX);
  std::string text;
  std::getline(file, text, '\0');
  check(load(&library, text.c_str()));
  return library;
}

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 1;
  cudaStream_t stream = nullptr;
};

template <typename... Arguments>
cudaError_t launch(const char* name, const Shape& shape, Arguments... arguments) {
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, test_kernels(), name));
  void* pointers[] = {&arguments...};
  return cudaLaunchKernel(kernel, shape.blocks, shape.threads, pointers, 0, shape.stream);
}

/// Gives each test fresh devices, and so frees what it allocates.
class Emulator : public testing::Test {
 protected:
  void TearDown() override {
    for (const int device : {1, 0}) {
      check(cudaSetDevice(device));
      check(cudaDeviceReset());
    }
    cudaGetLastError();
  }
};

/// Zeroed memory that the host and the devices share.
template <typename Value = std::uint32_t>
Value* mapped(std::size_t count = 1) {
  Value* values = nullptr;
  check(cudaHostAlloc(reinterpret_cast<void**>(&values), sizeof(Value) * count, cudaHostAllocMapped));
  std::memset(values, 0, sizeof(Value) * count);
  return values;
}

/// Zeroed memory on the current device.
template <typename Value = std::uint32_t>
Value* on_device(std::size_t count = 1) {
  void* pointer = nullptr;
  check(cudaMalloc(&pointer, sizeof(Value) * count));
  check(cudaMemset(pointer, 0, sizeof(Value) * count));
  check(cudaDeviceSynchronize());
  return static_cast<Value*>(pointer);
}

inline std::uint32_t read(const void* word) {
  std::uint32_t value = 0;
  check(cudaMemcpy(&value, word, sizeof value, cudaMemcpyDefault));
  return value;
}

/// Runs `body` in a new process, which repeats the test up to this call. The emulator reads its switches once, so a
/// test that sets one must make no runtime call before.
inline void expect_in_new_process(const char* variable, const char* value, const std::function<bool()>& body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((setenv(variable, value, 1), std::_Exit(body() ? 0 : 1)), testing::ExitedWithCode(0), "");
}

}  // namespace emulator_test
