#include "control/control_plane.hpp"

#include "base/fail.hpp"
#include "base/thread.hpp"
#include "control/dispatcher.hpp"

namespace shunt::control {

ControlPlane::ControlPlane(transport::Listener listener, transport::Directory directory)
    : switchboard_(std::move(listener), std::move(directory), [this] { waker_.wake(); }) {}

ControlPlane::~ControlPlane() { stop({}); }

void ControlPlane::start(const Membership& membership, Duration timeout, Observer& observer, Stager& stager) {
  observer_ = &observer;
  dispatcher_ = std::make_unique<Dispatcher>(switchboard_, membership, timeout, observer, stager);
  thread_ = start_thread("shunt-control", [this] { run(); });
}

void ControlPlane::stop(const Departure& departure) {
  if (!thread_.joinable()) return;
  enqueue([this, departure](Dispatcher& dispatcher) {
    stopping_ = true;
    dispatcher.leave(departure);
  });
  thread_.join();
}

void ControlPlane::enqueue(Task task) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  waker_.wake();
}

std::future<std::optional<Error>> ControlPlane::request(adapt::Change change) {
  auto answer = std::make_shared<std::promise<std::optional<Error>>>();
  std::future<std::optional<Error>> future = answer->get_future();
  enqueue(
      [answer, change = std::move(change)](Dispatcher& dispatcher) { dispatcher.request(change, std::move(*answer)); });
  return future;
}

void ControlPlane::announce_failure(const Error& error, std::uint64_t first_doomed) {
  enqueue([=](Dispatcher& dispatcher) { dispatcher.announce_failure(error, first_doomed); });
}

void ControlPlane::post(int kind, CallNumber call, const std::string& text) {
  pb::Message message;
  message.mutable_post()->set_kind(static_cast<pb::Post::Kind>(kind));
  message.mutable_post()->set_call(call.number);
  message.mutable_post()->set_on_device(call.on_device);
  message.mutable_post()->set_text(text);
  enqueue([message](Dispatcher& dispatcher) { dispatcher.send(message); });
}

void ControlPlane::post_waiting(CallNumber call, const std::string& signature) {
  post(pb::Post::WAITING, call, signature);
}
void ControlPlane::post_timed_out(CallNumber call, const std::string& text) { post(pb::Post::TIMED_OUT, call, text); }
void ControlPlane::post_refused(CallNumber call, const std::string& text) { post(pb::Post::REFUSED, call, text); }
void ControlPlane::post_retried() { post(pb::Post::RETRIED, {}, {}); }
void ControlPlane::post_silent(CallNumber call, const std::string& text) { post(pb::Post::SILENT, call, text); }

void ControlPlane::notify(std::uint32_t peer, const std::string& refusal) {
  pb::Message message;
  message.mutable_notice()->set_peer(peer);
  message.mutable_notice()->set_refusal(refusal);
  enqueue([message](Dispatcher& dispatcher) { dispatcher.send(message); });
}

bool ControlPlane::run_tasks() {
  std::vector<Task> tasks;
  waker_.clear();
  {
    const std::scoped_lock lock(mutex_);
    tasks.swap(tasks_);
  }
  for (const Task& task : tasks) task(*dispatcher_);
  return !stopping_;
}

void ControlPlane::run() {
  std::vector<pollfd> interests;
  bool accepting = true;
  while (!stopping_) {
    try {
      if (!run_tasks()) return;
      if (accepting && switchboard_.service()) observer_->on_connection();
      interests = {waker_.interest()};
      Instant deadline = dispatcher_->work(interests);
      if (accepting) deadline = std::min(deadline, switchboard_.add_interests(interests));
      poll_until(interests, deadline);
    } catch (const std::exception& exception) {
      // The likely cause is the limit on open files, and a listener that cannot accept would stay ready for ever.
      accepting = false;
      const Error error = as_error(exception);
      announce_failure({error.code(), fmt::format("rank {}: {}", switchboard_.directory().self, error.what())}, 0);
    }
  }
}

}  // namespace shunt::control
