// Counts what a small call allocates and locks. It replaces those functions, so it is a program of its own.
#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include "support/job.hpp"

namespace {

thread_local std::uint64_t allocations_and_locks = 0;

}  // namespace

// NOLINTBEGIN(cppcoreguidelines-no-malloc)
[[gnu::visibility("default"), gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations_and_locks;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(cppcoreguidelines-no-malloc)

extern "C" [[gnu::visibility("default")]] int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto next = reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++allocations_and_locks;
  return next(mutex);
}

namespace shunt::testing {
namespace {

// A rank that has to sleep may do both. Only the first to arrive can have to, so about half of all calls are safe.
TEST(ASmallCallOverSharedMemory, NeitherAllocatesNorLocks) {
  constexpr int kCalls = 2000;
  constexpr DataType kType = DataType::float32;
  std::array<std::atomic<int>, 4> frugal_calls{};
  run_job({.ranks = 2}, [&](Communicator& communicator) {
    std::array<float, 64> input{};
    std::array<float, 64> output{};
    const std::array operations{
        all_reduce(input.data(), output.data(), 2, kType), all_gather(input.data(), output.data(), 32, kType),
        reduce_scatter(input.data(), output.data(), 32, kType), all_to_all(input.data(), output.data(), 32, kType)};
    const auto is_frugal = [&](const Operation& operation) {
      const std::uint64_t before = allocations_and_locks;
      communicator.run(operation);
      return allocations_and_locks == before;
    };
    for (std::size_t kind = 0; kind < operations.size(); ++kind) {
      EXPECT_FALSE(is_frugal(operations[kind])) << "a first call does both, so the counter is not working";
      for (int call = 0; call < kCalls; ++call) frugal_calls[kind] += is_frugal(operations[kind]) ? 1 : 0;
    }
  });
  for (const std::atomic<int>& calls : frugal_calls) EXPECT_GT(calls, kCalls / 2);
}

}  // namespace
}  // namespace shunt::testing
