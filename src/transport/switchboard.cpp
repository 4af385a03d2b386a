#include "transport/switchboard.hpp"

#include "base/fail.hpp"
#include "base/socket.hpp"
#include "transport/shm_connection.hpp"
#include "transport/stream_connection.hpp"
#include "wire/slice.hpp"

namespace shunt::transport {
namespace {

bool carries_messages(const Line& line) { return line.purpose == Purpose::control || line.purpose == Purpose::setup; }

/// A device's slices are too large for the slots of shared memory.
bool may_share_memory(const Line& line) {
  return line.purpose == Purpose::collectives || line.purpose == Purpose::transfers;
}

std::size_t capacity_of(const Line& line, bool is_local) {
  const std::size_t payload = carries_messages(line) ? kControlFrame : wire::frame_capacity(wire::kNetworkSlice);
  return payload + (is_local ? 0 : kEnvelopeSize);
}

/// One slow handshake must not hold up each later survey for long.
constexpr Duration kLongestHandshake = std::chrono::milliseconds(500);

/// Of descriptors or memory.
constexpr Duration kLongestShortage = std::chrono::seconds(2);
constexpr Duration kBetweenTries = std::chrono::milliseconds(10);

/// Earlier generations of a line were closed at the other end, or at this one.
template <typename Item>
void erase_earlier(std::map<Line, Item>& items, const Line& line) {
  items.erase(items.lower_bound({line.peer, line.purpose, line.rail, 0}), items.lower_bound(line));
}

/// Settles the order with the connection that `obtain` gives or the error that it throws. False if it gives none yet.
template <typename Obtain>
bool settle(Order& order, Obtain obtain) {
  try {
    order.connection = obtain();
    if (!order.connection) return false;
  } catch (const std::exception& exception) {
    order.error = as_error(exception);
    order.unreachable = dynamic_cast<const Unreachable*>(&exception) != nullptr;
  }
  order.settled = true;
  return true;
}

}  // namespace

Switchboard::Switchboard(Listener listener, Directory directory, std::function<void()> wake)
    : listener_(std::move(listener)), directory_(std::move(directory)), wake_(std::move(wake)) {}

std::shared_ptr<Order> Switchboard::order(const Line& line, Role role) {
  auto order = std::make_shared<Order>();
  {
    const std::scoped_lock lock(mutex_);
    if (role == Role::dial) {
      new_dials_.push_back({line, order});
    } else {
      newly_awaited_.emplace_back(line, order);
    }
  }
  wake_();
  return order;
}

void Switchboard::take_orders() {
  const std::scoped_lock lock(mutex_);
  dials_.splice(dials_.end(), new_dials_);
  for (const auto& [line, order] : std::exchange(newly_awaited_, {})) {
    erase_earlier(awaited_, line);
    erase_earlier(parked_, line);
    awaited_[line] = order;
    to_match_.push_back(line);
  }
}

void Switchboard::park(const Line& line, Parked parked) {
  parked_.insert_or_assign(line, std::move(parked));
  to_match_.push_back(line);
}

// Callers that the job does not need, such as `shunt status`, give their descriptors back at once.
Listener::Arrivals Switchboard::accept() {
  try {
    Listener::Arrivals arrivals = listener_.accept(directory_.token, directory_.self);
    short_since_.reset();
    return arrivals;
  } catch (const SystemError&) {
    short_since_ = short_since_.value_or(Clock::now());
    if (Clock::now() >= *short_since_ + kLongestShortage) throw;
    return {};
  }
}

void Switchboard::take_callers() {
  for (auto& [line, greeted] : accept()) {
    if (line.purpose == Purpose::meeting) continue;  // A search for absentees wants only the welcome.
    if (line.peer >= directory_.contacts.size()) continue;
    if (line.purpose == Purpose::relay) {
      relay_.take(std::move(greeted.socket));
    } else if (line.purpose == Purpose::status) {
      inquirers_.emplace_back(line, std::move(greeted.socket));
    } else if (line.purpose == Purpose::inquiry) {
      locator_.answer(line, greeted.socket);
    } else if (directory_.carrier_of(line)) {
      arriving_.emplace_back(line, shake_hands(line, std::move(greeted.socket), Role::accept));
    } else {
      park(line, {std::move(greeted)});
    }
  }
  for (auto& [line, greeted] : relay_.service()) park(line, {std::move(greeted)});
  arriving_.remove_if([&](auto& arrival) {
    // The dialler hears of a failure, and it is the one that tries again.
    Order order;
    if (!settle(order, [&] { return arrival.second->take(); })) return false;
    if (order.connection) park(arrival.first, {.carried = std::move(order.connection)});
    return true;
  });
}

bool Switchboard::service() {
  if (!directory_.carriers.empty()) handshake_done_.clear();
  take_orders();
  take_callers();
  abandoned_.remove_if([](const std::unique_ptr<Handshake>& handshake) { return handshake->is_done(); });

  bool settled_any = false;
  for (const Line& line : std::exchange(to_match_, {})) settled_any |= hand_over(line);
  dials_.remove_if([&](Dial& dial) {
    const std::shared_ptr<Order> order = dial.order.lock();
    const bool settled = order && advance(dial, *order);
    settled_any |= settled;
    if (!order && dial.handshake) abandoned_.emplace_back(std::move(dial.handshake))->cancel();
    return settled || !order;
  });
  locator_.service();
  return settled_any;
}

bool Switchboard::hand_over(const Line& line) {
  if (!parked_.contains(line) || !awaited_.contains(line)) return false;
  const std::shared_ptr<Order> order = awaited_.extract(line).mapped().lock();
  return order && settle(*order, [&] {
           Parked parked = std::move(parked_.extract(line).mapped());
           return parked.carried ? std::move(parked.carried) : open(line, std::move(parked.greeted));
         });
}

bool Switchboard::advance(Dial& dial, Order& order) {
  return settle(order, [&]() -> std::unique_ptr<Connection> {
    if (dial.handshake) return take_carried(dial);
    if (!dial.race) dial.race = start(dial.line);
    std::optional<Greeted> greeted = dial.race->advance();
    if (!greeted) return nullptr;
    locator_.on_connected(dial.line);
    if (dial.line.rail == kRelayed) send_greeting(greeted->socket, directory_.greeting_for(dial.line));
    if (!directory_.carrier_of(dial.line)) return open(dial.line, std::move(*greeted));
    dial.race.reset();
    dial.greeted_at = Clock::now();
    dial.handshake = shake_hands(dial.line, std::move(greeted->socket), Role::dial);
    return nullptr;
  });
}

std::unique_ptr<Connection> Switchboard::take_carried(Dial& dial) {
  std::unique_ptr<Connection> connection = dial.handshake->take();
  if (connection) {
    handshake_time_ = std::max(handshake_time_ * 7 / 8, std::min(Clock::now() - dial.greeted_at, kLongestHandshake));
  }
  return connection;
}

std::unique_ptr<Handshake> Switchboard::shake_hands(const Line& line, Descriptor socket, Role role) {
  if (carries_messages(line)) keep_alive(socket);
  return std::make_unique<Handshake>(directory_.carrier_of(line), std::move(socket), role, capacity_of(line, false),
                                     handshake_done_);
}

Race Switchboard::start(const Line& line) {
  if (line.rail == kRelayed) {
    const std::vector<std::uint32_t> relays = directory_.relays_to(line.peer);
    if (relays.empty()) throw Unreachable("no other rank has NICs of its own");
    return directory_.dial_hop(relays[relays_tried_[line.peer]++ % relays.size()]);
  }
  if (directory_.carrier_of(line)) return directory_.dial_tether(line);
  locator_.on_dialling(line);
  std::list<Dialer> only;
  only.push_back(directory_.dial(line, is_local(line.peer) && may_share_memory(line)
                                           ? make_shared_memory(directory_.count_local_ranks())
                                           : Descriptor()));
  return Race(std::move(only));
}

std::unique_ptr<Connection> Switchboard::open(const Line& line, Greeted greeted) const {
  const bool local = is_local(line.peer);
  if (local && may_share_memory(line)) {
    return make_shm_connection(std::move(greeted.socket), greeted.attached, line.peer < directory_.self);
  }
  if (carries_messages(line)) keep_alive(greeted.socket);
  return make_stream_connection(std::move(greeted.socket), capacity_of(line, local));
}

Instant Switchboard::add_interests(std::vector<pollfd>& interests) const {
  // A listener that cannot accept stays ready.
  Instant deadline = short_since_ ? Clock::now() + kBetweenTries : listener_.add_interests(interests);
  if (!directory_.carriers.empty()) interests.push_back(handshake_done_.interest());
  deadline = std::min({deadline, relay_.add_interests(interests), locator_.add_interests(interests)});
  for (const Dial& dial : dials_) {
    if (dial.race) deadline = std::min(deadline, dial.race->add_interests(interests));
  }
  return deadline;
}

}  // namespace shunt::transport
