#pragma once

#include <list>
#include <utility>
#include <vector>

#include "base/address.hpp"
#include "transport/greeting.hpp"

namespace shunt::transport {

/// Accepts connections on any number of addresses. Strangers, silent or not, never hold up the others.
class Listener {
 public:
  /// Returns the address with the port that it got.
  Address listen(const Address& address);
  /// Listens on the first `limit` of the addresses that this host allows. Throws only if it allows none.
  std::vector<Address> listen_on_any(const std::vector<Address>& addresses, std::size_t limit);

  /// The connections that have proved `token` and asked for rank `self` since the last call. Never blocks.
  std::vector<std::pair<Line, Greeted>> accept(const Token& token, std::uint32_t self);
  void add_interests(std::vector<pollfd>& interests) const;

 private:
  struct Caller {
    Greeted greeted;
    Instant deadline;
    Greeting greeting;
    std::size_t received = 0;
  };

  /// True when there is no more to wait for.
  static bool read_greeting(Caller& caller);

  std::vector<Descriptor> sockets_;
  std::list<Caller> callers_;
};

}  // namespace shunt::transport
