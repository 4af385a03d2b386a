#include "streams.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <cfenv>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

extern "C" {
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
}

namespace emulator {
namespace {

struct Object {
  const char* kind;
  std::shared_ptr<void> pointer;
};

struct Runtime {
  std::mutex mutex;
  std::vector<std::shared_ptr<Stream>> streams;
  std::shared_ptr<Stream> legacy_streams[kMaxDevices];
  std::atomic<cudaError_t> sticky_errors[kMaxDevices] = {};
  std::map<const void*, Object> objects;
  Word next_handle = 0x1000;
};

/// Never destroyed, since streams may run while the process exits.
Runtime& runtime() {
  static auto* instance = new Runtime;
  return *instance;
}

cudaError_t print_exception() {
  try {
    throw;
  } catch (const Failure& failure) {
    if (!failure.message.empty()) std::fprintf(stderr, "cuda emulator: %s\n", failure.message.c_str());
    return failure.code;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cuda emulator: %s\n", error.what());
    return cudaErrorUnknown;
  }
}

/// A thread inherits its creator's rounding mode, and by default oversleeps by 50 microseconds.
void prepare_thread() {
  pthread_setname_np(pthread_self(), "cuda-stream");
  std::fesetenv(FE_DFL_ENV);
  prctl(PR_SET_TIMERSLACK, 20'000);
}

}  // namespace

Entry::Entry() {
  if (AnnotateIgnoreWritesBegin != nullptr) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  runtime().mutex.lock();
}

Entry::~Entry() {
  runtime().mutex.unlock();
  if (AnnotateIgnoreWritesEnd != nullptr) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
}

cudaError_t report_exception() {
  const cudaError_t code = print_exception();
  if (code != cudaErrorNotReady) this_thread().last_error = code;
  return code;
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

std::atomic<cudaError_t>& sticky_error(int device) { return runtime().sticky_errors[device]; }

void check_health(int device) {
  if (const cudaError_t error = sticky_error(device); error != cudaSuccess) fail(error);
}

void* add_object(const char* kind, std::shared_ptr<void> object) {
  auto* handle = reinterpret_cast<void*>(runtime().next_handle += 16);
  runtime().objects[handle] = {kind, std::move(object)};
  return handle;
}

std::shared_ptr<void> find_object(const char* kind, const void* handle) {
  const auto found = runtime().objects.find(handle);
  if (found == runtime().objects.end() || std::strcmp(found->second.kind, kind) != 0) {
    fail(cudaErrorInvalidResourceHandle, std::string("a handle names no ") + kind);
  }
  return found->second.pointer;
}

void remove_object(const char* kind, const void* handle) {
  const std::shared_ptr<void> object = find_object(kind, handle);
  runtime().objects.erase(handle);
}

std::shared_ptr<Stream> Stream::create(int device, Kind kind) {
  auto stream = std::make_shared<Stream>();
  stream->device = device;
  stream->kind = kind;
  runtime().streams.push_back(stream);
  return stream;
}

void Stream::close() {
  is_closed_ = true;
  changed_.notify_one();
  if (!has_thread_) std::erase(runtime().streams, shared_from_this());
}

std::vector<TaskPointer> Stream::implicit_waits() const {
  std::vector<TaskPointer> tasks;
  if (kind != Kind::legacy && kind != Kind::blocking) return tasks;
  for (const auto& other : runtime().streams) {
    if (other->device != device || other->kind != (kind == Kind::legacy ? Kind::blocking : Kind::legacy)) continue;
    if (other->captured.capture) other->captured.capture->invalidate(cudaErrorStreamCaptureImplicit);
    if (other->last) tasks.push_back(other->last);
  }
  return tasks;
}

TaskPointer Stream::enqueue(Work work, std::vector<TaskPointer> after) {
  for (TaskPointer& task : implicit_waits()) after.push_back(std::move(task));
  last = std::make_shared<Task>();
  last->work = std::move(work);
  last->after = std::move(after);
  queue_.push_back(last);
  if (!std::exchange(has_thread_, true)) std::thread([this] { serve(); }).detach();
  changed_.notify_one();
  return last;
}

void Stream::capture(GraphNode node) {
  std::vector<GraphNode>& nodes = captured.capture->nodes;
  require(!captured.capture->is_invalid, cudaErrorStreamCaptureInvalidated);
  node.after = std::exchange(captured.nodes, {nodes.size()});
  node.branch = branch;
  node.device = device;
  nodes.push_back(std::move(node));
}

void Stream::submit(Work work) {
  if (captured.capture) return capture({std::move(work)});
  enqueue(std::move(work));
}

void Stream::serve() {
  prepare_thread();
  const Entry entry;
  for (;;) {
    while (queue_.empty() && !is_closed_) changed_.wait(runtime().mutex);
    if (queue_.empty()) break;
    run(*queue_.front());
    queue_.pop_front();
  }
  std::erase(runtime().streams, shared_from_this());
}

void Stream::run(Task& task) const {
  for (TaskPointer& earlier : std::exchange(task.after, {})) wait_for(std::move(earlier));
  if (task.work && sticky_error(device) == cudaSuccess) {
    runtime().mutex.unlock();
    try {
      task.work();
    } catch (...) {
      sticky_error(device) = print_exception();
    }
    runtime().mutex.lock();
  }
  task.work = nullptr;
  task.finished_at = nanoseconds();
  task.finished.notify_all();
}

Stream& find_stream(cudaStream_t handle) {
  if (handle == cudaStreamPerThread) fail(cudaErrorNotSupported, "per-thread default streams are not supported");
  if (handle != nullptr && handle != cudaStreamLegacy) {
    return *static_cast<Stream*>(find_object("stream", handle).get());
  }
  std::shared_ptr<Stream>& legacy = runtime().legacy_streams[this_thread().device];
  if (!legacy) legacy = Stream::create(this_thread().device, Stream::Kind::legacy);
  return *legacy;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller's pointer may change during the wait.
void wait_for(TaskPointer task) {
  while (task && task->finished_at == 0) task->finished.wait(runtime().mutex);
}

void wait_for_device(int device) {
  std::vector<TaskPointer> tasks;
  for (const auto& stream : runtime().streams) {
    if (stream->device == device) tasks.push_back(stream->last);
  }
  for (const TaskPointer& task : tasks) wait_for(task);
}

void refuse_in_capture() {
  const cudaStreamCaptureMode mode = this_thread().capture_mode;
  if (mode == cudaStreamCaptureModeRelaxed) return;
  for (const auto& stream : runtime().streams) {
    Capture* capture = stream->captured.capture.get();
    if (capture == nullptr || capture->mode == cudaStreamCaptureModeRelaxed) continue;
    const bool both_global = mode == cudaStreamCaptureModeGlobal && capture->mode == cudaStreamCaptureModeGlobal;
    if (capture->thread == &this_thread() || both_global) capture->invalidate(cudaErrorStreamCaptureUnsupported);
  }
}

void refuse_if_device_captures(int device) {
  for (const auto& stream : runtime().streams) {
    if (stream->device != device || !stream->captured.capture) continue;
    stream->captured.capture->invalidate(cudaErrorStreamCaptureUnsupported);
  }
}

}  // namespace emulator
