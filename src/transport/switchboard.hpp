#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "shunt/error.hpp"
#include "transport/connection.hpp"
#include "transport/dialer.hpp"
#include "transport/listener.hpp"

namespace shunt::transport {

/// How to reach one rank.
struct Contact {
  std::uint32_t host = 0;
  Address local;                            ///< For the ranks of its host.
  std::vector<Address> control;             ///< Alternatives, best first.
  std::vector<std::vector<Address>> rails;  ///< For each rail, likewise.
};

/// Everything that a rank needs to connect to the others.
struct Directory {
  Token token{};
  std::uint32_t self = 0;
  std::vector<Contact> contacts;
  std::vector<Address> rail_sources;  ///< This rank's own address on each rail, if the user chose the rails.
};

/// A connection that has been asked for. Dropping it withdraws the request.
struct Order {
  /// Set last. From then on the other two belong to whoever asked.
  std::atomic<bool> settled = false;
  std::unique_ptr<Connection> connection;
  std::optional<Error> error;
};

/// Makes a rank's connections in the background, and picks the transport for each. Both ends ask for a line, in either
/// order and at any time; the higher rank dials.
class Switchboard {
 public:
  /// `wake` asks for a call of `service`.
  Switchboard(Listener listener, Directory directory, std::function<void()> wake);

  /// Any thread may call it.
  std::shared_ptr<Order> order(const Line& line);
  [[nodiscard]] const Directory& directory() const { return directory_; }
  [[nodiscard]] bool is_local(std::uint32_t peer) const;

  /// These two belong to one thread. `service` returns true if it settled an order.
  bool service();
  Instant add_interests(std::vector<pollfd>& interests) const;

 private:
  struct Wanted {
    Line line;
    std::weak_ptr<Order> order;
    std::optional<Dialer> dialer;
  };

  [[nodiscard]] Dialer dial(const Line& line) const;
  std::optional<Greeted> obtain(Wanted& wanted);
  [[nodiscard]] std::unique_ptr<Connection> open(const Line& line, Greeted greeted) const;
  bool settle(Wanted& wanted, Order& order);

  Listener listener_;
  const Directory directory_;
  std::function<void()> wake_;
  std::list<Wanted> wanted_;
  std::map<Line, Greeted> parked_;  ///< Accepted before this end asked.

  std::mutex mutex_;
  std::list<Wanted> new_orders_;
};

/// The frame size of connections that carry control messages.
inline constexpr std::size_t kControlFrame = 16384;

}  // namespace shunt::transport
