#include "runtime/device_queue.hpp"

#include <algorithm>
#include <future>

#include "base/fail.hpp"
#include "base/thread.hpp"
#include "control/dialogue.hpp"
#include "control/interruption.hpp"
#include "exec/call.hpp"
#include "exec/expert_call.hpp"
#include "runtime/arguments.hpp"

namespace shunt::runtime {
namespace {

using namespace std::chrono_literals;

constexpr Duration kWatchPeriod = 10ms;
/// How long a communicator that is ending waits for a kernel that may be queued behind anything.
constexpr Duration kPatience = 1s;
/// And after a failure, for that and for a peer, which may be frozen.
constexpr Duration kPatienceAfterFailure = 100ms;

/// CUDA forbids freeing memory that another process still has open. So each rank closes its peers' memory, says so, and
/// waits until they have done the same or died. After a failure it soon frees its own regardless, as NCCL does.
void take_leave(gpu::Workspace& workspace, control::Streams& streams, bool has_failed) {
  const Instant deadline = has_failed ? Clock::now() + kPatienceAfterFailure : Instant::max();
  const std::vector<std::uint32_t> importers = workspace.close_imports();
  for (const std::uint32_t peer : importers) streams.at(peer).send({});
  for (const std::uint32_t peer : importers) {
    try {
      control::await_message(streams.at(peer), peer, deadline);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a dead peer has nothing open.
    }
  }
}

/// Freeing device memory waits for every kernel on the device, also those of a communicator that has yet to be aborted.
/// So a thread does it, and is waited for only briefly.
void free_workspace(gpu::Workspace* workspace, const std::shared_ptr<control::Streams>& streams,
                    bool has_failed) noexcept {
  try {
    auto freed = std::make_shared<std::promise<void>>();
    const std::future<void> done = freed->get_future();
    std::thread thread = start_thread("shunt-release", [workspace, streams, freed, has_failed] {
      while (!workspace->device().is_idle()) std::this_thread::sleep_for(kWatchPeriod);
      take_leave(*workspace, *streams, has_failed);
      delete workspace;
      freed->set_value();
    });
    // A thread that is still ending when the process exits shows as a leak in the application's sanitizers.
    const Duration patience = has_failed ? 3 * kPatienceAfterFailure : kPatience;
    if (done.wait_for(patience) == std::future_status::ready) return thread.join();
    thread.detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): with no thread to be had, the memory stays.
  }
}

std::shared_ptr<gpu::Workspace> make_workspace(std::unique_ptr<gpu::Device> device, std::uint32_t lag,
                                               const DeviceQueue::Parts& parts,
                                               const std::shared_ptr<std::atomic<bool>>& has_failed) {
  const control::Membership& membership = parts.membership;
  transport::Switchboard& switchboard = parts.control.switchboard();
  gpu::JobShape shape{membership.rank,
                      membership.size(),
                      {},
                      membership.placement.rails,
                      lag,
                      parts.settings.adapt != AdaptMode::off,
                      parts.settings.timeout};
  for (std::uint32_t peer = 0; peer < shape.ranks; ++peer) {
    if (peer != shape.rank && switchboard.is_local(peer)) shape.local_peers.push_back(peer);
  }
  const Instant deadline = Clock::now() + parts.settings.timeout;
  const auto streams = std::make_shared<control::Streams>(
      control::to_streams(control::connect_to(switchboard, shape.local_peers, transport::Purpose::setup, deadline)));
  const auto exchange = [&](const gpu::Letters& letters) { return control::exchange(*streams, letters, deadline); };
  return {new gpu::Workspace(std::move(device), shape, exchange),
          [streams, has_failed](gpu::Workspace* workspace) { free_workspace(workspace, streams, *has_failed); }};
}

std::vector<const Operation*> transfers_in(std::span<const Operation> group) {
  std::vector<const Operation*> transfers;
  for (const Operation& operation : group) {
    if (exec::is_transfer(operation.collective)) transfers.push_back(&operation);
  }
  return transfers;
}

}  // namespace

DeviceQueue::DeviceQueue(std::unique_ptr<gpu::Device> device, std::uint32_t lag, Parts parts)
    : parts_(std::move(parts)),
      workspace_(make_workspace(std::move(device), lag, parts_, has_failed_)),
      network_(parts_.steering.add_driver(
          workspace_->job().ports != nullptr &&
                  2 * parts_.membership.ranks_on_this_machine <= parts_.membership.cores_on_this_machine
              ? link::Poller::Manner::spin
              : link::Poller::Manner::sleep,
          traffic_)),
      proxy_(*workspace_, network_),
      plans_(*workspace_, proxy_, parts_.catalog),
      reports_(board(), plans_, proxy_, parts_.board, parts_.steering, parts_.recorder,
               Monitor(parts_.membership, parts_.catalog, parts_.board, parts_.steering, parts_.log), parts_.log),
      watch_(*workspace_, proxy_, parts_.settings.timeout, parts_.health, parts_.control, parts_.recorder,
             Log(parts_.settings.log_level)),
      launcher_(*workspace_, [this] { network_.poller.interrupt(); }),
      thread_(start_thread("shunt-proxy", [this] { serve(); })) {}

DeviceQueue::~DeviceQueue() { finish(); }

std::uint64_t DeviceQueue::completed() const { return std::atomic_ref(board().calls); }

void DeviceQueue::check(std::span<const Operation> group, std::span<const Stream> streams) const {
  workspace_->device().check_streams(streams);
  for (const Operation& operation : group) {
    if (operation.sender != nullptr) shunt::fail(ErrorCode::unsupported, "a receive from any rank cannot be enqueued");
    launcher_.check_pointers(operation);
  }
  launcher_.check_own_transfers(transfers_in(group));
}

gpu::Call DeviceQueue::prepare(const Operation& operation) {
  Catalog& catalog = parts_.catalog;
  const Collective collective = operation.collective;
  if (collective == Collective::barrier || collective == Collective::all_to_all_v) {
    return {&operation, 0, plans_.keep(catalog.barrier(), 0), {}};
  }
  if (exec::is_expert_exchange(collective)) {
    const std::uint32_t rank = parts_.membership.rank;
    if (!gateways_) gateways_.emplace(exec::Gateways(catalog.placement().host_of, rank), workspace_->arena());
    return {.operation = &operation, .default_program = plans_.keep(catalog.barrier(), 0), .gateways = &*gateways_};
  }
  const bool rooted = exec::is_rooted(collective);
  const auto root = static_cast<std::uint32_t>(rooted ? operation.peer : 0);
  if (rooted) plans_.add_root(collective, root);
  const exec::StandIn stand_in(operation, catalog.encodings());
  const auto default_for = [&](std::uint64_t block_bytes) {
    return plans_.keep(catalog.choose_default(collective, block_bytes, stand_in.type(), root), root);
  };
  gpu::Call call{&operation, larger_buffer_bytes(operation, workspace_->ranks()), default_for(stand_in.block_bytes()),
                 rooted ? plans_.keep(catalog.barrier(), 0) : wire::device::Reference{}};
  if (stand_in.encoding() == wire::Encoding::plain) return call;
  call.stand_in = stand_in;
  call.bytes = stand_in.blocks(workspace_->ranks()) * stand_in.block_bytes();
  if (stand_in.encoding() == wire::Encoding::lossy) {
    call.energies_program = default_for(stand_in.budget().groups * sizeof(wire::lossy::Energy));
  }
  return call;
}

void DeviceQueue::enqueue(std::span<const Operation> group, std::span<const Stream> streams) {
  const std::scoped_lock lock(launch_mutex_);
  try {
    std::vector<gpu::Call> collectives;
    for (const Operation& operation : group) {
      if (!exec::is_transfer(operation.collective)) collectives.push_back(prepare(operation));
    }
    launcher_.launch(collectives, transfers_in(group), streams);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    fail({error.code(), fmt::format("rank {}: {}", parts_.membership.rank, error.what())});
    throw Error(error);
  }
}

// The error must be known here before a kernel ends for it, or its caller could take the output for a result.
void DeviceQueue::fail(const Error& error) {
  parts_.health.halt(error);
  if (std::atomic_ref(board().abort).exchange(1) == 0) parts_.announce(parts_.health.failure().value_or(error));
}

void DeviceQueue::check_fault() {
  try {
    watch_.check_fault();
  } catch (const Error& error) {
    fail(error);
  }
}

void DeviceQueue::catch_up() {
  const std::uint32_t written = std::atomic_ref(board().reports_written);
  while (static_cast<std::int32_t>(written - std::atomic_ref(board().reports_read)) > 0 && !parts_.health.halted()) {
    network_.poller.interrupt();
    std::this_thread::sleep_for(20us);
  }
}

void DeviceQueue::abort() {
  std::atomic_ref(board().abort) = 1;
  const Instant deadline = Clock::now() + kPatienceAfterFailure;
  while (!workspace_->device().is_idle() && Clock::now() < deadline) std::this_thread::sleep_for(100us);
}

void DeviceQueue::finish() {
  if (!thread_.joinable()) return;
  while (!parts_.health.halted() && !workspace_->device().is_idle()) std::this_thread::sleep_for(100us);
  check_fault();
  *has_failed_ = parts_.health.failure() || control::Interruptible::cause();
  std::atomic_ref(board().abort) = 1;
  stopping_ = true;
  network_.poller.interrupt();
  thread_.join();
}

void DeviceQueue::serve() {
  try {
    while (!stopping_) serve_once();
  } catch (const link::ConnectionLost& lost) {
    fail(parts_.health.explain(lost));
  } catch (const std::exception& exception) {
    fail(as_error(exception));
  }
}

void DeviceQueue::serve_once() {
  const bool moved = proxy_.progress();
  reports_.read();
  const Instant now = Clock::now();
  if (moved || !launcher_.may_be_busy()) {
    idle_since_.reset();
  } else if (!idle_since_) {
    idle_since_ = now;
  }
  const Duration idle = now - idle_since_.value_or(now);
  if (now >= next_watch_) {
    next_watch_ = now + kWatchPeriod;
    watch_.check_fault();
    if (parts_.health.halted()) throw parts_.health.failure().value();
    watch_.check_stalls();
    if (idle >= kWatchPeriod) proxy_.absorb();
  }
  network_.keeper.end_pass(moved, longest_sleep(idle));
}

// A kernel cannot wake a thread, and a replayed graph tells the host nothing. So while one may run, this polls: the
// more slowly, the longer there has been nothing to do.
Duration DeviceQueue::longest_sleep(Duration idle) const {
  if (!idle_since_) return 1h;
  const Duration at_work =
      workspace_->job().ports != nullptr ? std::clamp<Duration>(idle / 8, 20us, 1ms) : kWatchPeriod;
  // A pause this long is no part of a training step, and the call after it is delayed by at most 1% of it.
  return std::clamp<Duration>((idle - 5s) / 100, at_work, 100ms);
}

}  // namespace shunt::runtime
