#include "shunt/communicator.hpp"

#include "adapt/expert_placement.hpp"
#include "base/fail.hpp"
#include "control/interruption.hpp"
#include "control/meeting_server.hpp"
#include "runtime/expert_arguments.hpp"
#include "runtime/offspring.hpp"
#include "runtime/runtime.hpp"

namespace shunt {

const char* version() { return SHUNT_VERSION; }

UniqueId UniqueId::create(const Options& options) { return {control::open_venue(Settings::read(options)).to_bytes()}; }

Request::Request(std::shared_ptr<runtime::Ticket> ticket) : ticket_(std::move(ticket)) {}

void Request::wait() const {
  if (ticket_) ticket_->wait();
}

bool Request::done() const { return !ticket_ || ticket_->done(); }

void Request::when_done(std::function<void()> callback) const {
  if (!callback) fail(ErrorCode::invalid_argument, "the callback is empty");
  ticket_ ? ticket_->when_done(std::move(callback)) : callback();
}

Communicator::Communicator(std::unique_ptr<runtime::Runtime> runtime) : runtime_(std::move(runtime)) {}

Communicator::Communicator(const UniqueId& id, int rank, int size, const Options& options,
                           const std::stop_token& stop) {
  const control::Interruptible by_caller(stop);
  runtime_ =
      std::make_unique<runtime::Runtime>(runtime::join_at(control::Venue::from_bytes(id.bytes), rank, size, options));
}

Communicator Communicator::from_environment(const Options& options) {
  return Communicator(std::make_unique<runtime::Runtime>(runtime::join_launched(options)));
}

Communicator::Communicator(Communicator&& other) noexcept = default;

Communicator& Communicator::operator=(Communicator&& other) noexcept {
  Communicator taken(std::move(other));
  std::swap(runtime_, taken.runtime_);
  return *this;
}

Communicator::~Communicator() {
  // The copy in a forked child has no threads to join, and its locks may be held for ever.
  if (runtime_ && runtime_->is_dead_copy()) std::ignore = runtime_.release();
}

runtime::Runtime& Communicator::runtime() const {
  if (!runtime_) fail(ErrorCode::invalid_usage, "the communicator was moved from");
  if (runtime_->is_dead_copy()) fail(ErrorCode::invalid_usage, "a communicator cannot be used in a forked child");
  return *runtime_;
}

int Communicator::rank() const { return static_cast<int>(runtime().membership().rank); }
int Communicator::size() const { return static_cast<int>(runtime().membership().size()); }

void Communicator::check(const Operation& operation) { runtime().check({&operation, 1}); }
void Communicator::run(const Operation& operation) { runtime().run(operation); }
void Communicator::run(const std::vector<Operation>& group) { runtime().run(group); }
Request Communicator::start(const Operation& operation) { return Request(runtime().start({operation})); }
Request Communicator::start(const std::vector<Operation>& group) { return Request(runtime().start(group)); }

std::optional<int> Communicator::device() const { return runtime().device(); }
bool Communicator::idle() const { return runtime().idle(); }
void Communicator::enqueue(const Operation& operation, Stream stream) {
  runtime().enqueue({&operation, 1}, {&stream, 1});
}
void Communicator::enqueue(const std::vector<Operation>& group, const std::vector<Stream>& streams) {
  runtime().enqueue(group, streams);
}

std::optional<Communicator> Communicator::split(int color, int key, const std::stop_token& stop) {
  std::unique_ptr<runtime::Runtime> child = runtime::split(runtime(), color, key, stop);
  return child ? std::optional(Communicator(std::move(child))) : std::nullopt;
}

Communicator Communicator::shrink(const std::vector<int>& excluded, const std::stop_token& stop) {
  return Communicator(runtime::shrink(runtime(), excluded, stop));
}

std::vector<int> Communicator::lost_ranks(std::chrono::milliseconds patience) const {
  return runtime::find_lost_ranks(runtime(), patience);
}

void Communicator::abort() noexcept {
  if (runtime_ && !runtime_->is_dead_copy()) runtime_->abort();
}

std::optional<Error> Communicator::error() const { return runtime().error(); }
void Communicator::admit(const Schedule& schedule) { runtime().admit(schedule.verified_); }
void Communicator::swap(Collective collective, const std::string& schedule) { runtime().swap(collective, schedule); }
void Communicator::set_rules(const std::vector<Rule>& rules) { runtime().set_rules(rules); }
void Communicator::set_attribute(const std::string& name, double value) { runtime().set_attribute(name, value); }
std::size_t Communicator::routing_bytes(const Experts& experts) const {
  const control::Membership& membership = runtime().membership();
  runtime::check_experts(experts, membership.size());
  return runtime::routing_bytes(experts, membership.placement.host_of, membership.rank);
}

std::vector<int> Communicator::propose_placement(const std::vector<double>& loads) const {
  return adapt::propose_placement(loads, runtime().membership().placement.host_of);
}

Status Communicator::status() const { return runtime().status(); }

}  // namespace shunt
