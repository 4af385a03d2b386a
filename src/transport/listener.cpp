#include "transport/listener.hpp"

#include "base/socket.hpp"
#include "shunt/error.hpp"

namespace shunt::transport {
namespace {

/// A caller that has not greeted is dropped at the first activity after this long, or when too many wait.
constexpr auto kPatience = std::chrono::seconds(60);
constexpr std::size_t kMaxCallers = 256;

/// Takes the same time wherever the tokens differ.
bool same_token(const Token& left, const Token& right) {
  std::byte difference{};
  for (std::size_t index = 0; index < left.size(); ++index) difference |= left[index] ^ right[index];
  return difference == std::byte{};
}

}  // namespace

Address Listener::listen(const Address& address) {
  sockets_.push_back(listen_on(address));
  return local_address(sockets_.back());
}

std::vector<Address> Listener::listen_on_any(const std::vector<Address>& addresses, std::size_t limit) {
  std::vector<Address> listening;
  for (const Address& address : addresses) {
    try {
      if (listening.size() < limit) listening.push_back(listen(address));
    } catch (const Error&) {
      if (listening.empty() && &address == &addresses.back()) throw;
    }
  }
  return listening;
}

bool Listener::read_greeting(Caller& caller) {
  const auto missing = std::as_writable_bytes(std::span(&caller.greeting, 1)).subspan(caller.received);
  const IoResult result = receive_some(caller.greeted.socket, missing, &caller.greeted.attached);
  caller.received += result.bytes;
  return result.ended || caller.received == sizeof(Greeting) || Clock::now() > caller.deadline;
}

std::vector<std::pair<Line, Greeted>> Listener::accept(const Token& token, std::uint32_t self) {
  for (const Descriptor& listening : sockets_) {
    for (std::size_t taken = 0; taken < kMaxCallers / 4; ++taken) {
      Descriptor socket = accept_from(listening);
      if (!socket) break;
      callers_.push_back({{std::move(socket), {}}, Clock::now() + kPatience});
    }
  }
  std::vector<std::pair<Line, Greeted>> arrivals;
  callers_.remove_if([&](Caller& caller) {
    if (!read_greeting(caller)) return false;
    const Greeting& greeting = caller.greeting;
    if (caller.received == sizeof greeting && same_token(greeting.token, token) && greeting.to == self) {
      const Welcome welcome = welcome_for(greeting);
      send_some(caller.greeted.socket, std::as_bytes(std::span(&welcome, 1)));
      arrivals.emplace_back(greeting.line, std::move(caller.greeted));
    }
    return true;
  });
  while (callers_.size() > kMaxCallers) callers_.pop_front();
  return arrivals;
}

void Listener::add_interests(std::vector<pollfd>& interests) const {
  for (const Descriptor& socket : sockets_) interests.push_back({socket.get(), POLLIN, 0});
  for (const Caller& caller : callers_) interests.push_back({caller.greeted.socket.get(), POLLIN, 0});
}

}  // namespace shunt::transport
