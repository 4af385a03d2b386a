// Memory, streams, captures and IPC.
#include <unistd.h>

#include <atomic>
#include <ctime>

#include "support.hpp"

/// ThreadSanitizer would otherwise sleep for a second at exit, because the streams' threads are still there.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() { return "atexit_sleep_ms=0"; }

namespace emulator_test {
namespace {

cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

cudaEvent_t recorded_in(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  check(cudaEventRecord(event, stream));
  return event;
}

cudaStream_t capturing_stream(cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
  cudaStream_t stream = new_stream();
  check(cudaStreamBeginCapture(stream, mode));
  return stream;
}

cudaGraphExec_t instantiate(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphDestroy(graph));
  return executable;
}

cudaError_t end_capture(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  return cudaStreamEndCapture(stream, &graph);
}

cudaMemoryType type_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

/// Keeps a stream busy while it exists.
class Blocker {
 public:
  explicit Blocker(cudaStream_t stream) { check(launch("wait_for_word", {1, 1, stream}, word_)); }
  Blocker(const Blocker&) = delete;
  Blocker& operator=(const Blocker&) = delete;
  ~Blocker() { std::atomic_ref{*word_}.store(1); }

 private:
  std::uint32_t* word_ = mapped();
};

TEST_F(Emulator, DeviceMemoryIsPoisonedAndFaultsOnTheHost) {
  void* pointer = nullptr;
  check(cudaMalloc(&pointer, 200 << 20));
  EXPECT_EQ(read(pointer), 0xcdcdcdcd);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(*static_cast<volatile char*>(pointer) = 1, "");
}

TEST_F(Emulator, KnowsWhereAPointerLeads) {
  auto* words = on_device(4);
  int pageable[5] = {};
  EXPECT_EQ(type_of(words + 3), cudaMemoryTypeDevice);
  EXPECT_EQ(type_of(mapped()), cudaMemoryTypeHost);
  EXPECT_EQ(type_of(pageable), cudaMemoryTypeUnregistered);
  expect(cudaMemcpy(pageable, words, sizeof pageable, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  expect(cudaFree(words + 1), cudaErrorInvalidValue);
  check(cudaFree(words));
  EXPECT_EQ(type_of(words), cudaMemoryTypeUnregistered);
}

TEST_F(Emulator, ClearsExactlyTheRangeAskedFor) {
  constexpr std::size_t kWords = (1 << 19) + 3;
  auto* words = on_device(kWords + 1);
  check(cudaMemset(words, 1, 4 * (kWords + 1)));
  check(cudaMemset(words, 0, 4 * kWords));
  EXPECT_EQ(read(words) | read(words + kWords - 1), 0U);
  EXPECT_EQ(read(words + kWords), 0x01010101U);
}

TEST_F(Emulator, FreeWaitsForTheDevice) {
  auto* turn = mapped();
  auto* unrelated = on_device();
  check(launch("count_down", {8, 64, new_stream()}, turn, 512U));
  check(cudaFree(unrelated));
  EXPECT_EQ(*turn, 512U);
}

TEST_F(Emulator, OnlyBlockingStreamsWaitForTheLegacyStream) {
  const Blocker blocker(nullptr);
  cudaEvent_t blocking = recorded_in(new_stream(cudaStreamDefault));
  check(cudaEventSynchronize(recorded_in(new_stream())));
  expect(cudaEventQuery(blocking), cudaErrorNotReady);
}

TEST_F(Emulator, TheLegacyStreamAndEventsWaitForAStream) {
  cudaStream_t first = new_stream(cudaStreamDefault);
  cudaStream_t second = new_stream();
  {
    const Blocker blocker(first);
    check(cudaStreamWaitEvent(second, recorded_in(first), 0));
    expect(cudaStreamQuery(second), cudaErrorNotReady);
    expect(cudaEventQuery(recorded_in(nullptr)), cudaErrorNotReady);
  }
  check(cudaStreamSynchronize(second));
  check(cudaStreamQuery(first));
}

TEST_F(Emulator, AGridThatPollsLeavesTheProcessorAlone) {
  const Blocker blocker(nullptr);
  const std::clock_t before = std::clock();
  usleep(200'000);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);
}

TEST_F(Emulator, RefusesStreamsAndEventsOfAnotherDevice) {
  cudaStream_t stream = new_stream();
  cudaEvent_t event = recorded_in(stream);
  check(cudaSetDevice(1));
  expect(launch("increment", {1, 1, stream}, mapped()), cudaErrorInvalidResourceHandle);
  expect(cudaEventRecord(event, nullptr), cudaErrorInvalidResourceHandle);
  check(cudaStreamWaitEvent(nullptr, event, 0));
  check(cudaStreamDestroy(stream));
  expect(cudaStreamQuery(stream), cudaErrorInvalidResourceHandle);
}

TEST_F(Emulator, BranchesOfAGraphRunAtOnce) {
  auto* words = on_device(2);
  cudaStream_t side = new_stream();
  cudaStream_t origin = capturing_stream();
  check(cudaMemsetAsync(words, 0, 4, origin));
  check(cudaStreamWaitEvent(side, recorded_in(origin), 0));
  check(launch("wait_for_word", {1, 1, origin}, words));
  check(launch("increment", {1, 1, side}, words));
  check(cudaStreamWaitEvent(origin, recorded_in(side), 0));
  check(launch("increment", {1, 1, origin}, words + 1));
  cudaGraphExec_t executable = instantiate(origin);
  for (int replay = 0; replay < 20; ++replay) check(cudaGraphLaunch(executable, nullptr));
  check(cudaGraphExecDestroy(executable));
  EXPECT_EQ(read(words + 1), 20U);
}

TEST_F(Emulator, AGraphOwnsTheMemoryThatItAllocates) {
  auto* result = mapped();
  void* scratch = nullptr;
  cudaStream_t stream = capturing_stream();
  check(cudaMallocAsync(&scratch, 4, stream));
  check(launch("increment", {1, 1, stream}, scratch));
  check(cudaMemcpyAsync(result, scratch, 4, cudaMemcpyDefault, stream));
  check(cudaFreeAsync(scratch, stream));
  cudaGraphExec_t executable = instantiate(stream);
  for (int replay = 0; replay < 2; ++replay) check(cudaGraphLaunch(executable, stream));
  check(cudaGraphExecDestroy(executable));
  check(cudaStreamSynchronize(stream));
  EXPECT_EQ(*result, 0xcdcdcdce);
  EXPECT_EQ(type_of(scratch), cudaMemoryTypeUnregistered);
}

TEST_F(Emulator, ExternalEventsLinkAGraphToOtherWork) {
  cudaStream_t other = new_stream();
  cudaEvent_t before = recorded_in(other);
  cudaEvent_t after = recorded_in(other);
  cudaStream_t stream = capturing_stream();
  check(cudaStreamWaitEvent(stream, before, cudaEventWaitExternal));
  check(cudaEventRecordWithFlags(after, stream, cudaEventRecordExternal));
  cudaGraphExec_t executable = instantiate(stream);
  {
    const Blocker blocker(other);
    check(cudaEventRecord(before, other));
    check(cudaGraphLaunch(executable, stream));
    usleep(2000);
    expect(cudaEventQuery(after), cudaErrorNotReady);
  }
  check(cudaEventSynchronize(after));
}

TEST_F(Emulator, MistakesInvalidateACapture) {
  cudaEvent_t uncaptured = recorded_in(new_stream());
  void* pointer = nullptr;
  const std::pair<std::function<cudaError_t(cudaStream_t)>, cudaError_t> mistakes[] = {
      {cudaStreamSynchronize, cudaErrorStreamCaptureUnsupported},
      {[](cudaStream_t) { return cudaDeviceSynchronize(); }, cudaErrorStreamCaptureUnsupported},
      {[&](cudaStream_t) { return cudaMalloc(&pointer, 1); }, cudaErrorStreamCaptureUnsupported},
      {[&](cudaStream_t stream) { return cudaStreamWaitEvent(stream, uncaptured); }, cudaErrorStreamCaptureIsolation},
      {[](cudaStream_t stream) { return cudaEventQuery(recorded_in(stream)); }, cudaErrorCapturedEvent},
  };
  for (const auto& [mistake, error] : mistakes) {
    cudaStream_t stream = capturing_stream();
    expect(mistake(stream), error);
    expect(end_capture(stream), cudaErrorStreamCaptureInvalidated);
  }
}

TEST_F(Emulator, ACaptureMustJoinItsBranches) {
  auto* word = on_device();
  cudaStream_t side = new_stream();
  cudaStream_t origin = capturing_stream();
  check(cudaStreamWaitEvent(side, recorded_in(origin), 0));
  check(launch("increment", {1, 1, side}, word));
  expect(end_capture(origin), cudaErrorStreamCaptureUnjoined);
}

TEST_F(Emulator, ARelaxedThreadMayAllocateDuringACapture) {
  cudaStream_t stream = capturing_stream();
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode));
  mapped();
  check(cudaThreadExchangeStreamCaptureMode(&mode));
  cudaStreamCaptureStatus status{};
  check(cudaStreamGetCaptureInfo(stream, &status));
  EXPECT_EQ(status, cudaStreamCaptureStatusActive);
  check(end_capture(stream));
}

/// A child process that exports a word holding 1, and lives until `end`. Fork before the first runtime call.
class Exporter {
 public:
  Exporter() {
    if (pipe(from_child_) != 0 || pipe(to_child_) != 0) throw std::runtime_error("no pipe");
    if (fork() == 0) serve();
    close(from_child_[1]);
    if (::read(from_child_[0], &handle, sizeof handle) != sizeof handle) throw std::runtime_error("no handle");
  }

  void end() {
    close(to_child_[1]);
    char nothing = 0;
    while (::read(from_child_[0], &nothing, 1) > 0) {
    }
  }

  cudaIpcMemHandle_t handle{};

 private:
  [[noreturn]] void serve() {
    close(to_child_[1]);
    auto* word = on_device();
    check(launch("increment", {}, word));
    check(cudaDeviceSynchronize());
    check(cudaIpcGetMemHandle(&handle, word));
    char nothing = 0;
    if (write(from_child_[1], &handle, sizeof handle) < 0 || ::read(to_child_[0], &nothing, 1) < 0) std::_Exit(1);
    std::_Exit(cudaFree(word));
  }

  int from_child_[2] = {};
  int to_child_[2] = {};
};

cudaError_t open(void** pointer, const cudaIpcMemHandle_t& handle) {
  return cudaIpcOpenMemHandle(pointer, handle, cudaIpcMemLazyEnablePeerAccess);
}

TEST(Ipc, ImportedMemoryOutlivesItsOwner) {
  expect_in_new_process("CUDA_EMULATOR_PEER_ACCESS", "1", [] {
    Exporter exporter;
    void* word = nullptr;
    check(cudaSetDevice(1));
    check(open(&word, exporter.handle));
    exporter.end();
    check(launch("increment", {}, word));
    return read(word) == 2 && cudaIpcCloseMemHandle(word) == cudaSuccess && open(&word, exporter.handle) != cudaSuccess;
  });
}

TEST(Ipc, StaysOnOneDeviceWithoutPeerAccess) {
  expect_in_new_process("CUDA_EMULATOR_PEER_ACCESS", "0", [] {
    const Exporter exporter;
    void* word = nullptr;
    check(open(&word, exporter.handle));
    check(cudaSetDevice(1));
    return open(&word, exporter.handle) == cudaErrorPeerAccessUnsupported &&
           cudaDeviceEnablePeerAccess(0, 0) == cudaErrorPeerAccessUnsupported;
  });
}

TEST_F(Emulator, AProcessCannotOpenItsOwnHandle) {
  cudaIpcMemHandle_t handle{};
  void* word = nullptr;
  check(cudaIpcGetMemHandle(&handle, on_device()));
  expect(open(&word, handle), cudaErrorDeviceUninitialized);
}

TEST(Switches, SetTheNumberOfDevices) {
  int count = -1;
  expect_in_new_process("CUDA_EMULATOR_DEVICES", "2", [&] { return cudaGetDeviceCount(&count) == 0 && count == 2; });
  expect_in_new_process("CUDA_EMULATOR_DEVICES", "0", [&] { return cudaGetDeviceCount(&count) == cudaErrorNoDevice; });
  expect_in_new_process("CUDA_EMULATOR_DEVICES", "two",
                        [&] { return cudaGetDeviceCount(&count) == cudaErrorInitializationError; });
}

}  // namespace
}  // namespace emulator_test
