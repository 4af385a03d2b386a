// Streams, and the lock and error handling of a runtime call. All state here is guarded by the one lock.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "basics.hpp"

namespace emulator {

/// Runs on a stream's thread without the lock. A Failure that it throws becomes the device's sticky error.
using Work = std::function<void()>;

struct Task;
using TaskPointer = std::shared_ptr<Task>;

struct Task {
  Work work;
  std::vector<TaskPointer> after;
  Word finished_at = 0;  ///< Zero until it has run.
  std::condition_variable_any finished;
};

struct Event;
struct Stream;

struct GraphNode {
  Work work;
  std::shared_ptr<Event> records;
  std::shared_ptr<Event> awaits;
  std::vector<std::size_t> after;
  std::size_t branch = 0;  ///< Numbers the stream that it was captured from. The origin is 0.
  int device = 0;
};

struct Capture {
  unsigned long long id;
  cudaStreamCaptureMode mode;
  const void* thread;
  std::vector<std::shared_ptr<Stream>> streams;  ///< The origin comes first. Empty once the capture has ended.
  std::vector<GraphNode> nodes;
  bool is_invalid = false;

  [[noreturn]] void invalidate(cudaError_t code) {
    is_invalid = true;
    fail(code);
  }
};

/// A point in a capture: the nodes that come before it.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<std::size_t> nodes;
};

struct Event {
  int device;
  bool has_timing;
  TaskPointer task;
  CapturePoint captured;
};

struct Stream : std::enable_shared_from_this<Stream> {
  /// Legacy and blocking streams of a device wait for each other. An internal one runs a branch of a graph.
  enum class Kind : std::uint8_t { legacy, blocking, non_blocking, internal };

  static std::shared_ptr<Stream> create(int device, Kind kind);
  /// The stream goes away when its work is done.
  void close();

  TaskPointer enqueue(Work work, std::vector<TaskPointer> after = {});
  /// Adds a node to the stream's capture.
  void capture(GraphNode node);
  /// Captures the work if the stream is capturing, and enqueues it otherwise.
  void submit(Work work);
  /// What new work would wait for besides the stream's own.
  [[nodiscard]] std::vector<TaskPointer> implicit_waits() const;

  int device = 0;
  Kind kind = Kind::blocking;
  TaskPointer last;
  CapturePoint captured;
  std::size_t branch = 0;

 private:
  void serve();
  void run(Task& task) const;

  std::deque<TaskPointer> queue_;
  std::condition_variable_any changed_;
  bool has_thread_ = false;
  bool is_closed_ = false;
};

struct ThreadState {
  int device = 0;
  cudaError_t last_error = cudaSuccess;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
};

ThreadState& this_thread();
std::atomic<cudaError_t>& sticky_error(int device);
void check_health(int device);

/// Null means the current device's legacy stream.
Stream& find_stream(cudaStream_t handle);
/// These give up the lock while they wait.
void wait_for(TaskPointer task);
void wait_for_device(int device);
/// Fails, and invalidates the capture, if one is under way that forbids this thread calls which may synchronise.
void refuse_in_capture();
void refuse_if_device_captures(int device);

/// Holds the lock. It also hides the emulator's own memory from ThreadSanitizer, which would see its calls of memcpy
/// and free but not the atomics that order them.
class Entry {
 public:
  Entry();
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry();
};

/// Reports the exception in flight as the thread's last error.
cudaError_t report_exception();

/// Runs the body of a runtime call.
template <typename Body>
cudaError_t call(const Body& body) {
  const Entry entry;
  try {
    require(settings().devices > 0, cudaErrorNoDevice);
    body();
    return cudaSuccess;
  } catch (...) {
    return report_exception();
  }
}

/// The result parameter of a runtime call.
template <typename Value>
Value& out(Value* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// Objects are known by handles that are never reused, so that a stale one is an error.
void* add_object(const char* kind, std::shared_ptr<void> object);
std::shared_ptr<void> find_object(const char* kind, const void* handle);
void remove_object(const char* kind, const void* handle);

}  // namespace emulator
