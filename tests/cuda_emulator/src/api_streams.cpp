// Runtime calls about streams, events, captures and graphs.
#include "streams.hpp"

using namespace emulator;

namespace {

using Graph = std::vector<GraphNode>;

/// Each captured stream runs on a stream of its own, since kernels in parallel branches may wait for each other.
class Executable {
 public:
  explicit Executable(Graph nodes) : nodes_(std::move(nodes)) {}
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  ~Executable() {
    for (const auto& branch : branches_) {
      if (branch) branch->close();
    }
  }

  void launch(Stream& stream) {
    const TaskPointer start = stream.enqueue({}, {last_launch_});
    std::vector<TaskPointer> tasks;
    for (const GraphNode& node : nodes_) {
      std::vector<TaskPointer> after{start, node.awaits ? node.awaits->task : nullptr};
      for (const std::size_t earlier : node.after) after.push_back(tasks[earlier]);
      tasks.push_back(stream_for(node, stream).enqueue(node.work, std::move(after)));
      if (node.records) *node.records = {node.records->device, node.records->has_timing, tasks.back()};
    }
    // The nodes own the graph's memory, which has to outlast this launch even if the graph does not.
    last_launch_ = stream.enqueue([nodes = nodes_] {}, std::move(tasks));
  }

 private:
  Stream& stream_for(const GraphNode& node, Stream& origin) {
    if (node.branch == 0 && node.device == origin.device) return origin;
    if (node.branch >= branches_.size()) branches_.resize(node.branch + 1);
    std::shared_ptr<Stream>& branch = branches_[node.branch];
    if (!branch) branch = Stream::create(node.device, Stream::Kind::internal);
    return *branch;
  }

  Graph nodes_;
  std::vector<std::shared_ptr<Stream>> branches_;
  TaskPointer last_launch_;
};

std::shared_ptr<Event> find_event(cudaEvent_t handle) {
  return std::static_pointer_cast<Event>(find_object("event", handle));
}

/// For the calls that ask about an event's progress.
Event recorded_event(cudaEvent_t handle) {
  Event event = *find_event(handle);
  if (event.captured.capture) event.captured.capture->invalidate(cudaErrorCapturedEvent);
  check_health(event.device);
  return event;
}

/// For the calls that ask about a stream's progress.
std::vector<TaskPointer> pending_work(const Stream& stream) {
  if (stream.captured.capture) stream.captured.capture->invalidate(cudaErrorStreamCaptureUnsupported);
  refuse_in_capture();
  std::vector<TaskPointer> tasks;
  if (stream.kind == Stream::Kind::legacy) tasks = stream.implicit_waits();
  tasks.push_back(stream.last);
  return tasks;
}

bool is_done(const TaskPointer& task) { return !task || task->finished_at != 0; }

/// A caller that polls would otherwise take the processor from the kernel that it waits for.
cudaError_t answer_query(cudaError_t error, bool is_finished) {
  if (error != cudaSuccess || is_finished) return error;
  const timespec pause{0, 1000};
  nanosleep(&pause, nullptr);
  return cudaErrorNotReady;
}

void join_capture(Stream& stream, const std::shared_ptr<Capture>& capture) {
  stream.captured = {capture};
  stream.branch = capture->streams.size();
  capture->streams.push_back(stream.shared_from_this());
}

void wait_for_captured(Stream& stream, const CapturePoint& point) {
  if (point.capture->streams.empty()) fail(cudaErrorInvalidValue, "a wait names an event of a capture that has ended");
  if (stream.kind == Stream::Kind::legacy) point.capture->invalidate(cudaErrorStreamCaptureImplicit);
  if (!stream.captured.capture) join_capture(stream, point.capture);
  if (stream.captured.capture != point.capture) stream.captured.capture->invalidate(cudaErrorStreamCaptureMerge);
  stream.captured.nodes.insert(stream.captured.nodes.end(), point.nodes.begin(), point.nodes.end());
}

bool follows_all_nodes(const CapturePoint& point) {
  const Graph& nodes = point.capture->nodes;
  std::vector<char> is_followed(nodes.size());
  for (const std::size_t index : point.nodes) is_followed[index] = 1;
  for (std::size_t index = nodes.size(); index-- > 0;) {
    if (is_followed[index] == 0) return false;
    for (const std::size_t earlier : nodes[index].after) is_followed[earlier] = 1;
  }
  return true;
}

Graph end_capture(Stream& origin) {
  const std::shared_ptr<Capture> capture = origin.captured.capture;
  require(capture != nullptr, cudaErrorIllegalState);
  if (origin.branch != 0) capture->invalidate(cudaErrorStreamCaptureUnmatched);
  require(capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == &this_thread(),
          cudaErrorStreamCaptureWrongThread);
  const bool is_joined = follows_all_nodes(origin.captured);
  for (const auto& stream : std::exchange(capture->streams, {})) stream->captured = {};
  Graph nodes = std::exchange(capture->nodes, {});
  require(!capture->is_invalid, cudaErrorStreamCaptureInvalidated);
  require(is_joined, cudaErrorStreamCaptureUnjoined);
  return nodes;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit's header abbreviates them.
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call([&] {
    require(stream != nullptr && flags <= cudaStreamNonBlocking);
    const auto kind = flags == cudaStreamNonBlocking ? Stream::Kind::non_blocking : Stream::Kind::blocking;
    *stream = static_cast<cudaStream_t>(add_object("stream", Stream::create(this_thread().device, kind)));
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&] {
    static_cast<Stream*>(find_object("stream", stream).get())->close();
    remove_object("stream", stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] {
    const int device = find_stream(stream).device;
    for (const TaskPointer& task : pending_work(find_stream(stream))) wait_for(task);
    check_health(device);
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  bool is_finished = true;
  const cudaError_t error = call([&] {
    check_health(find_stream(stream).device);
    for (const TaskPointer& task : pending_work(find_stream(stream))) is_finished &= is_done(task);
  });
  return answer_query(error, is_finished);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t event_handle, unsigned flags) {
  return call([&] {
    Stream& stream = find_stream(stream_handle);
    const auto event = find_event(event_handle);
    if (flags == cudaEventWaitExternal) {
      require(stream.captured.capture != nullptr, cudaErrorIllegalState);
      return stream.capture({.awaits = event});
    }
    if (event->captured.capture) return wait_for_captured(stream, event->captured);
    if (!event->task) return;
    if (stream.captured.capture) stream.captured.capture->invalidate(cudaErrorStreamCaptureIsolation);
    stream.enqueue({}, {event->task});
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&] {
    require(event != nullptr);
    const Event created{this_thread().device, (flags & cudaEventDisableTiming) == 0};
    *event = static_cast<cudaEvent_t>(add_object("event", std::make_shared<Event>(created)));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] { remove_object("event", event); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event_handle, cudaStream_t stream_handle, unsigned flags) {
  return call([&] {
    Stream& stream = find_stream(stream_handle);
    const auto event = find_event(event_handle);
    if (event->device != stream.device) {
      fail(cudaErrorInvalidResourceHandle, "an event is recorded in another device's stream");
    }
    check_health(stream.device);
    if (flags == cudaEventRecordExternal) {
      require(stream.captured.capture != nullptr, cudaErrorIllegalState);
      return stream.capture({.records = event});
    }
    if (!stream.captured.capture) event->task = stream.enqueue({});
    event->captured = stream.captured;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  bool is_finished = true;
  const cudaError_t error = call([&] {
    is_finished = is_done(recorded_event(event).task);
    refuse_in_capture();
  });
  return answer_query(error, is_finished);
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  return call([&] {
    const Event event = recorded_event(handle);
    refuse_in_capture();
    wait_for(event.task);
    check_health(event.device);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start_handle, cudaEvent_t end_handle) {
  return call([&] {
    const Event start = recorded_event(start_handle);
    const Event end = recorded_event(end_handle);
    require(start.task && end.task && start.has_timing && end.has_timing && start.device == end.device,
            cudaErrorInvalidResourceHandle);
    require(is_done(start.task) && is_done(end.task), cudaErrorNotReady);
    const auto elapsed = static_cast<std::int64_t>(end.task->finished_at - start.task->finished_at);
    out(milliseconds) = static_cast<float>(elapsed) / 1e6F;
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return call([&] {
    static unsigned long long captures = 0;
    Stream& stream = find_stream(handle);
    require(stream.kind != Stream::Kind::legacy, cudaErrorStreamCaptureUnsupported);
    require(!stream.captured.capture, cudaErrorIllegalState);
    join_capture(stream, std::make_shared<Capture>(Capture{++captures, mode, &this_thread()}));
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call([&] {
    out(graph) = nullptr;
    *graph = static_cast<cudaGraph_t>(add_object("graph", std::make_shared<Graph>(end_capture(find_stream(stream)))));
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* graph, const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edges, std::size_t* count) {
  return call([&] {
    if (graph != nullptr || dependencies != nullptr || edges != nullptr || count != nullptr) {
      fail(cudaErrorNotSupported, "a capture's graph and dependencies cannot be read");
    }
    const Capture* capture = find_stream(handle).captured.capture.get();
    out(status) = cudaStreamCaptureStatusNone;
    if (capture == nullptr) return;
    *status = capture->is_invalid ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
    if (id != nullptr) *id = capture->id;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call([&] { std::swap(out(mode), this_thread().capture_mode); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long /*flags*/) {
  return call([&] {
    require(executable != nullptr);
    const auto created = std::make_shared<Executable>(*static_cast<Graph*>(find_object("graph", graph).get()));
    *executable = static_cast<cudaGraphExec_t>(add_object("executable graph", created));
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  return call([&] {
    Stream& stream = find_stream(handle);
    if (stream.captured.capture) stream.captured.capture->invalidate(cudaErrorStreamCaptureUnsupported);
    check_health(stream.device);
    static_cast<Executable*>(find_object("executable graph", executable).get())->launch(stream);
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] { remove_object("graph", graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call([&] { remove_object("executable graph", executable); });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
