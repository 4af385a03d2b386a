#include "transport/switchboard.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/socket.hpp"
#include "transport/shm_connection.hpp"
#include "transport/stream_connection.hpp"
#include "wire/slice.hpp"

namespace shunt::transport {
namespace {

bool carries_messages(const Line& line) { return line.purpose == Purpose::control || line.purpose == Purpose::setup; }

/// A device's slices are too large for the slots of shared memory.
bool may_share_memory(const Line& line) { return !carries_messages(line) && line.purpose != Purpose::device; }

}  // namespace

Switchboard::Switchboard(Listener listener, Directory directory, std::function<void()> wake)
    : listener_(std::move(listener)), directory_(std::move(directory)), wake_(std::move(wake)) {}

bool Switchboard::is_local(std::uint32_t peer) const {
  return directory_.contacts[peer].host == directory_.contacts[directory_.self].host;
}

std::shared_ptr<Order> Switchboard::order(const Line& line) {
  auto order = std::make_shared<Order>();
  {
    const std::scoped_lock lock(mutex_);
    new_orders_.push_back({line, order, std::nullopt});
  }
  wake_();
  return order;
}

bool Switchboard::service() {
  {
    const std::scoped_lock lock(mutex_);
    wanted_.splice(wanted_.end(), new_orders_);
  }
  for (auto& [line, greeted] : listener_.accept(directory_.token, directory_.self)) {
    parked_.insert_or_assign(line, std::move(greeted));
  }
  bool settled_any = false;
  wanted_.remove_if([&](Wanted& wanted) {
    const std::shared_ptr<Order> order = wanted.order.lock();
    if (!order) return true;
    const bool settled = settle(wanted, *order);
    settled_any |= settled;
    return settled;
  });
  return settled_any;
}

bool Switchboard::settle(Wanted& wanted, Order& order) {
  try {
    std::optional<Greeted> greeted = obtain(wanted);
    if (!greeted) return false;
    order.connection = open(wanted.line, std::move(*greeted));
  } catch (const std::exception& exception) {
    order.error = as_error(exception);
  }
  order.settled = true;
  return true;
}

std::optional<Greeted> Switchboard::obtain(Wanted& wanted) {
  const Line& line = wanted.line;
  if (line.peer < directory_.self) {
    if (!wanted.dialer) wanted.dialer = dial(line);
    return wanted.dialer->advance();
  }
  // Earlier generations of the line were closed before this end took them.
  parked_.erase(parked_.lower_bound({line.peer, line.purpose, line.rail, 0}), parked_.lower_bound(line));
  auto parked = parked_.extract(line);
  return parked ? std::optional(std::move(parked.mapped())) : std::nullopt;
}

Dialer Switchboard::dial(const Line& line) const {
  const Contact& contact = directory_.contacts[line.peer];
  const Greeting greeting{directory_.token, line.peer, {directory_.self, line.purpose, line.rail, line.generation}};
  if (is_local(line.peer))
    return {{contact.local}, {}, greeting, may_share_memory(line) ? make_shared_memory() : Descriptor()};
  if (carries_messages(line)) return {contact.control, {}, greeting};
  const std::vector<Address>& sources = directory_.rail_sources;
  return {contact.rails[line.rail], sources.empty() ? std::nullopt : std::optional(sources[line.rail]), greeting};
}

std::unique_ptr<Connection> Switchboard::open(const Line& line, Greeted greeted) const {
  if (carries_messages(line)) {
    keep_alive(greeted.socket);
    return make_stream_connection(std::move(greeted.socket), kControlFrame);
  }
  if (is_local(line.peer) && may_share_memory(line)) {
    return make_shm_connection(std::move(greeted.socket), greeted.attached, line.peer < directory_.self);
  }
  return make_stream_connection(std::move(greeted.socket), wire::frame_capacity(wire::kNetworkSlice));
}

Instant Switchboard::add_interests(std::vector<pollfd>& interests) const {
  listener_.add_interests(interests);
  Instant deadline = Instant::max();
  for (const Wanted& wanted : wanted_) {
    if (!wanted.dialer) continue;
    interests.push_back(wanted.dialer->interest());
    deadline = std::min(deadline, wanted.dialer->deadline());
  }
  return deadline;
}

}  // namespace shunt::transport
