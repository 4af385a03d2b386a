#include "runtime/runtime.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "exec/expert_call.hpp"
#include "runtime/arguments.hpp"
#include "runtime/expert_arguments.hpp"
#include "runtime/explanation.hpp"
#include "wire/pace.hpp"

namespace shunt::runtime {
namespace {

using namespace std::chrono_literals;

exec::Job make_job(const control::Membership& membership, const Catalog& catalog) {
  const wire::Pace pace = wire::pace_of(membership.size(), membership.host_names.size());
  return {membership.rank, membership.size(),   pace.slice,
          pace.lag,        catalog.encodings(), membership.host_names.size() == 1};
}

void add_traffic(Status& status, const link::Traffic& traffic) {
  status.connections_opened += traffic.connections;
  status.relayed_bytes_sent += traffic.relayed_bytes.get();
  status.slices_sent += traffic.slices.get();
  status.shared_memory_bytes_sent += traffic.local_bytes.get();
  for (std::size_t rail = 0; rail < status.rail_bytes_sent.size(); ++rail)
    status.rail_bytes_sent[rail] += traffic.rail_bytes[rail].get();
}

link::Poller::Manner manner_of_waiting(const control::Membership& membership) {
  using enum link::Poller::Manner;
  if (membership.ranks_on_this_machine <= membership.cores_on_this_machine) return spin;
  return membership.host_names.size() == 1 ? yield : sleep;
}

bool is_collective(const Operation& operation) { return !exec::is_transfer(operation.collective); }

}  // namespace

Runtime::Runtime(Startup startup)
    : settings_(std::move(startup.settings)),
      membership_(std::move(startup.joined.membership)),
      log_(membership_.rank == 0 ? settings_.log_level : LogLevel::off),
      recorder_(membership_.placement.rails, exec::describe),
      control_(std::move(startup.joined.listener), std::move(startup.joined.directory)),
      catalog_(membership_.placement, std::move(startup.site), settings_, std::move(startup.schedules), log_),
      steering_(membership_, settings_, catalog_.site(), control_, board_),
      network_(steering_.add_driver(manner_of_waiting(membership_), traffic_)),
      health_(membership_, network_.poller),
      tree_(network_, membership_.rank),
      plans_(catalog_, tree_, steering_),
      monitor_(membership_, catalog_, board_, steering_, log_),
      sequencer_(make_job(membership_, catalog_), settings_.adapt != AdaptMode::off,
                 {catalog_, tree_, plans_, monitor_, board_}, log_),
      collectives_(membership_.rank, settings_.timeout, sequencer_, health_, control_, recorder_,
                   Log(settings_.log_level)),
      transfers_(membership_.rank, settings_.timeout, network_, health_, recorder_),
      witness_({membership_, settings_, control_.switchboard().directory(), recorder_, health_, board_, steering_,
                [this] { return read_status(); }, [this] { return device_ ? device_->completed() : 0; }}),
      engine_(collectives_, transfers_, network_, membership_.host_names.size() > 1, health_,
              [this](const Error& error) { announce(error); }),
      refusals_(control_) {
  recorder_.count(traffic_);
  std::optional<Error> problem;
  try {
    if (startup.device) open_device(std::move(startup.device));
  } catch (const std::exception& exception) {
    problem = as_error(exception);
  }
  control_.start(membership_, settings_.timeout, {health_, plans_, steering_, witness_}, steering_.terrain());
  if (!problem) {
    witness_.open();
    if (const LinkCompression* compression = steering_.compression()) compression->start(control_, health_);
    return;
  }
  control_.announce_failure({problem->code(), fmt::format("rank {}: {}", membership_.rank, problem->what())}, 0);
  control_.leave({membership_.rank});
  control_.stop();
  throw Error(*problem);
}

void Runtime::open_device(std::unique_ptr<gpu::Device> device) {
  const DeviceQueue::Parts parts{
      membership_, settings_, control_,  health_, catalog_,
      board_,      steering_, recorder_, log_,    [this](const Error& error) { announce(error); }};
  device_ = std::make_unique<DeviceQueue>(std::move(device), make_job(membership_, catalog_).lag, parts);
  recorder_.count(device_->traffic());
  plans_.attach(device_->plans());
  // A schedule that does not fit the device must fail now, and not in the first call that chooses it.
  for (const EntryPointer& entry : catalog_.configured()) device_->plans().keep(entry, 0);
}

void Runtime::announce(const Error& error) {
  if (error.code() != ErrorCode::aborted) control_.announce_failure(error, sequencer_.completed());
  witness_.record_failure();
}

Runtime::~Runtime() {
  engine_.wait_until_idle();
  if (device_) device_->finish();
  control_.leave(
      {membership_.rank, sequencer_.completed(), refusals_.of_last_collective(), device_ ? device_->completed() : 0});
  engine_.stop();
  try {
    linger();
  } catch (const std::exception& exception) {
    Log(settings_.log_level).warn(fmt::format("the last frames may not have arrived: {}", exception.what()));
  }
  control_.stop();
  witness_.close();
}

// A call is complete here once its last frames are under way. Peers still need them, over another route if need be.
void Runtime::linger() {
  IdleTimer idle;
  for (std::size_t before = 0;; std::this_thread::sleep_for(1ms)) {
    network_.keeper.tend(Clock::now());
    const std::size_t left = tree_.drain() + transfers_.drain() + (device_ ? device_->drain() : 0);
    if (std::exchange(before, left) != left && !aborts_.was_raised()) idle.reset();
    const Duration patience = aborts_.was_raised() ? 150ms : health_.failure() ? 500ms : settings_.timeout;
    if (left == 0 || idle.read(Clock::now()) >= patience) return;
  }
}

template <typename Check>
[[gnu::always_inline]] inline void Runtime::check_with(std::span<const Operation> group, Check further) {
  try {
    for (const Operation& operation : group) check_arguments(operation, membership_.rank, membership_.size());
    for (const Operation& operation : group) {
      if (exec::is_expert_exchange(operation.collective))
        check_routing(operation, membership_.placement.host_of, membership_.rank);
      catalog_.check_fallback(operation);
    }
    further();
  } catch (const Error& error) {
    const std::array<control::CallNumber, 2> calls{{{issued_, false}, {enqueued_, true}}};
    refusals_.on_refused(group, calls, error.what());
    throw;
  }
}

void Runtime::check(std::span<const Operation> group) {
  check_with(group, [] {});
}

void Runtime::require_host_memory(const Operation& operation) const {
  const auto on_device = [](const void* pointer) {
    return pointer != nullptr && gpu::driver().residence_of(pointer).kind == gpu::Residence::Kind::device;
  };
  const exec::Buffers used = device_ ? exec::buffers_used(operation, membership_.rank) : exec::Buffers{};
  const bool has_further_on_device =
      device_ && std::ranges::any_of(exec::further_buffers(operation, membership_.rank), on_device,
                                     &std::pair<const void*, const char*>::first);
  if (on_device(used.input) || on_device(used.output) || has_further_on_device ||
      operation.reduction.device_factor != nullptr) {
    fail(ErrorCode::invalid_argument, "{}: device memory needs a call that is enqueued on a stream",
         name_of(operation.collective));
  }
}

[[gnu::always_inline]] inline void Runtime::count_issued(std::span<const Operation> group,
                                                         std::atomic<std::uint64_t>& collectives) {
  std::uint64_t count = 0;
  for (const Operation& operation : group) {
    const bool is_lossy = catalog_.encodings().lossy_bits > 0 &&
                          exec::StandIn(operation, catalog_.encodings()).encoding() == wire::Encoding::lossy;
    if (is_lossy) lossy_.fetch_add(1, std::memory_order_relaxed);
    count += is_lossy ? 2 : is_collective(operation) ? 1 : 0;
  }
  collectives.fetch_add(count, std::memory_order_relaxed);
}

std::optional<int> Runtime::device() const { return device_ ? std::optional(device_->ordinal()) : std::nullopt; }

void Runtime::enqueue(std::span<const Operation> group, std::span<const Stream> streams) {
  check_with(group, [&] {
    if (!device_) {
      fail(ErrorCode::invalid_usage,
           "a call on a stream needs a CUDA device on every rank, and {} has none; see SHUNT_DEVICE",
           membership_.describe(membership_.rank_without_device.value_or(0)));
    }
    if (streams.empty()) fail(ErrorCode::invalid_argument, "a group needs at least one stream");
    device_->check(group, streams);
  });
  if (auto failure = error()) throw Error(*failure);
  refusals_.on_accepted(group);
  count_issued(group, enqueued_);
  device_->enqueue(group, streams);
}

std::optional<Error> Runtime::error() const {
  if (device_) device_->check_fault();
  return health_.failure();
}

[[gnu::always_inline]] inline void Runtime::accept(std::span<const Operation> group) {
  check_with(group, [&] {
    if (!device_) return;
    for (const Operation& operation : group) require_host_memory(operation);
  });
  if (health_.troubled() && health_.failure()) witness_.record_failure();
  refusals_.on_accepted(group);
  count_issued(group, issued_);
}

std::shared_ptr<Ticket> Runtime::start(std::vector<Operation> group) {
  accept(group);
  auto ticket = std::make_shared<Ticket>(std::move(group));
  engine_.start(ticket);
  return ticket;
}

void Runtime::run(const Operation& operation) {
  accept({&operation, 1});
  is_collective(operation) ? engine_.run(operation) : engine_.run(std::make_shared<Ticket>(std::vector{operation}));
}

void Runtime::run(const std::vector<Operation>& group) {
  if (group.size() == 1) return run(group.front());
  accept(group);
  engine_.run(std::make_shared<Ticket>(group));
}

void Runtime::abort() {
  aborts_.raise();
  health_.halt({ErrorCode::aborted, "the communicator was aborted"});
  control_.announce_failure({ErrorCode::remote, membership_.describe(membership_.rank) + " aborted the communicator"},
                            sequencer_.completed());
  if (device_) device_->abort();
  engine_.wait_until_idle();
}

void Runtime::swap(Collective collective, const std::string& name) {
  const adapt::Choice choice = catalog_.find(collective, name);
  change_plan({fmt::format("swap {} to {}", name_of(collective), choice.name), {.pinned = {{collective, choice}}}});
}

void Runtime::set_rules(const std::vector<Rule>& rules) {
  adapt::Change change{.reason = "new rules", .replaces_rules = true};
  for (const Rule& rule : rules) {
    check_rule(rule);
    change.table.rules.push_back({rule, catalog_.find(rule.collective, rule.schedule)});
  }
  change_plan(std::move(change));
}

void Runtime::change_plan(adapt::Change change) {
  if (settings_.adapt == AdaptMode::off) {
    fail(ErrorCode::invalid_usage,
         "the plan cannot change under SHUNT_ADAPT=off; `observe` allows a user's changes only");
  }
  if (auto failure = health_.failure()) throw Error(*failure);
  std::future<std::optional<Error>> answer = control_.request(std::move(change));
  if (answer.wait_for(settings_.timeout + 1s) != std::future_status::ready) {
    fail(ErrorCode::timed_out, "not every rank has staged the new plan within SHUNT_TIMEOUT; it may yet take effect");
  }
  if (const std::optional<Error> refusal = answer.get()) throw health_.failure().value_or(*refusal);
}

void Runtime::set_attribute(const std::string& name, double value) {
  if (name.empty()) fail(ErrorCode::invalid_argument, "an attribute needs a name");
  if (std::isnan(value)) fail(ErrorCode::invalid_argument, "attribute '{}' cannot be NaN", name);
  plans_.set_attribute(name, value);
}

Status Runtime::status() const {
  if (device_) device_->catch_up();
  return read_status();
}

Status Runtime::read_status() const {
  Status status = board_.read();
  status.collectives = sequencer_.completed() + (device_ ? device_->completed() : 0);
  status.lossy_collectives = lossy_.load(std::memory_order_relaxed);
  status.why = explain_latest_choice(catalog_);
  status.resources = tree_.resources();
  status.rail_bytes_sent.resize(membership_.placement.rails);
  add_traffic(status, traffic_);
  if (device_) add_traffic(status, device_->traffic());
  if (const LinkCompression* compression = steering_.compression()) status.bytes_saved = compression->bytes_saved();
  return status;
}

}  // namespace shunt::runtime
