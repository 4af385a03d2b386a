#include "observe/recorder.hpp"

#include "observe/record.pb.h"
#include "shunt/types.hpp"

namespace shunt::observe {
namespace {

constexpr std::size_t kMostSamples = 512;
constexpr std::size_t kCallsInBrief = 256;
/// A wait that is not told again has ended. So ending one costs the executor nothing.
constexpr Duration kLifeOfWait = 5 * Recorder::kWaitPeriod;

void add_calls(pb::Rank& rank, const CallRing& ring, bool on_device, bool whole, Recorder::Describe describe) {
  const std::vector<CallEntry> entries = ring.latest(whole ? CallRing::kSize : kCallsInBrief);
  const Instant now = Clock::now();
  const double unix_now = unix_time_of(now);
  for (const CallEntry& entry : entries) {
    pb::Call& call = *rank.add_calls();
    call.set_number(entry.number);
    call.set_on_device(on_device);
    call.set_bytes(entry.bytes);
    call.set_start(unix_now + to_seconds(entry.start - now));
    if (entry.end != Instant{}) call.set_seconds(to_seconds(entry.end - entry.start));
    if (!whole && &entry != &entries.back()) continue;
    call.set_text(on_device ? std::string(name_of(Collective{entry.signature.collective})) : describe(entry.signature));
  }
}

void add_wait(pb::Rank& rank, const Wait& wait, bool on_device) {
  pb::Wait& told = *rank.add_waits();
  if (wait.call) told.set_call(*wait.call);
  told.set_on_device(on_device);
  told.set_text(wait.text);
  told.set_idle_seconds(to_seconds(wait.idle));
  for (const auto& [peer, way] : wait.links) {
    pb::Link& link = *told.add_links();
    link.set_peer(peer);
    link.set_way(way);
  }
}

}  // namespace

double unix_time_of(Instant moment) {
  return to_seconds(std::chrono::system_clock::now().time_since_epoch() + (moment - Clock::now()));
}

Recorder::Recorder(std::uint32_t rails, Describe describe_call)
    : rails_(rails), describe_call_(describe_call), samples_{{Clock::now()}} {}

void Recorder::add_device_call(const CallEntry& call) {
  device_.calls.add(call.number, call.signature, call.bytes, call.start);
  finish(device_, call.bytes, call.start, call.end);
}

Recorder::Sample Recorder::totals(Instant now) const {
  Sample sample{now, host_.count.get() + device_.count.get(), host_.bytes.get() + device_.bytes.get(),
                Duration(host_.ticks.get() + device_.ticks.get())};
  for (const link::Traffic* traffic : traffic_) {
    for (std::uint32_t rail = 0; rail < rails_; ++rail) sample.rail_bytes[rail] += traffic->rail_bytes[rail].get();
  }
  return sample;
}

void Recorder::take_sample(Instant now) {
  const std::scoped_lock lock(mutex_);
  if (samples_.size() == kMostSamples) {
    for (std::size_t index = 1; index < kMostSamples / 2; ++index) samples_[index] = samples_[2 * index];
    samples_.resize(kMostSamples / 2);
    sample_period_ = std::max<Duration>(sample_period_, (now - samples_.front().time) / samples_.size());
  }
  samples_.push_back(totals(std::max(now, samples_.back().time)));
  next_sample_ = now + sample_period_;
}

void Recorder::tell_waits(Waiter waiter, std::vector<Wait> waits) {
  // Sends and receives end no collective, and their bytes must show all the same.
  if (waiter == Waiter::transfers && Clock::now() >= next_sample_.load()) take_sample(Clock::now());
  const std::scoped_lock lock(mutex_);
  waits_[static_cast<std::size_t>(waiter)] = {Clock::now(), std::move(waits)};
}

std::vector<Wait> Recorder::current_waits(Waiter waiter) const {
  auto [told, waits] = waits_[static_cast<std::size_t>(waiter)];
  if (Clock::now() > told + kLifeOfWait) return {};
  std::erase_if(waits, [&](const Wait& wait) { return waiter == Waiter::collective && wait.call < host_.count.get(); });
  return waits;
}

std::optional<std::string> Recorder::find_call(std::uint64_t number, bool on_device) const {
  if (!on_device) {
    const std::optional<CallEntry> call = host_.calls.find(number);
    return call ? std::optional(describe_call_(call->signature)) : std::nullopt;
  }
  const std::scoped_lock lock(mutex_);
  for (const Wait& wait : current_waits(Waiter::device)) {
    if (wait.call == number) return wait.text;
  }
  return std::nullopt;
}

std::optional<CallEntry> Recorder::latest_host_call() const {
  const std::vector<CallEntry> calls = host_.calls.latest(1);
  return calls.empty() ? std::nullopt : std::optional(calls.front());
}

void Recorder::describe(pb::Rank& rank, bool whole) const {
  add_calls(rank, device_.calls, true, whole, describe_call_);
  add_calls(rank, host_.calls, false, whole, describe_call_);
  const std::scoped_lock lock(mutex_);
  for (const Waiter waiter : {Waiter::collective, Waiter::transfers, Waiter::device}) {
    for (const Wait& wait : current_waits(waiter)) add_wait(rank, wait, waiter == Waiter::device);
  }
  if (whole) describe_samples(rank);
}

void Recorder::describe_samples(pb::Rank& rank) const {
  std::vector<Sample> samples = samples_;
  samples.push_back(totals(Clock::now()));
  for (const Sample& sample : samples) {
    pb::Sample& told = *rank.add_samples();
    told.set_time(unix_time_of(sample.time));
    told.set_calls(sample.calls);
    told.set_bytes(static_cast<double>(sample.bytes));
    told.set_seconds(to_seconds(sample.busy));
    for (std::uint32_t rail = 0; rail < rails_; ++rail)
      told.add_rail_bytes(static_cast<double>(sample.rail_bytes[rail]));
  }
}

}  // namespace shunt::observe
