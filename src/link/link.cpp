#include "link/link.hpp"

#include <algorithm>

#include "base/fail.hpp"

namespace shunt::link {

Link::Link(const Network& network, std::uint32_t peer, transport::Purpose purpose, std::uint32_t generation)
    : network_(network) {
  const std::uint32_t count = network.switchboard.is_local(peer) ? 1 : network.rails;
  multiplexers_.reserve(count);
  for (std::uint32_t rail = 0; rail < count; ++rail) {
    multiplexers_.push_back(connect({peer, purpose, static_cast<std::uint16_t>(rail), generation}));
  }
}

Multiplexer Link::connect(const transport::Line& line) const {
  Traffic& traffic = network_.traffic;
  ++traffic.connections;
  Counter& bytes = network_.switchboard.is_local(line.peer) ? traffic.local_bytes : traffic.rail_bytes[line.rail];
  return {line, network_.switchboard.order(line), network_.poller, traffic.slices, bytes};
}

bool Link::ready() const {
  return std::ranges::all_of(multiplexers_, [](const Multiplexer& multiplexer) {
    const transport::Order& order = multiplexer.order();
    if (!order.settled) return false;
    if (!order.error) return true;
    fail(order.error->code(), "no connection to rank {}: {}", multiplexer.line().peer, order.error->what());
  });
}

void Link::retry() {
  for (Multiplexer& multiplexer : multiplexers_) {
    if (multiplexer.order().settled && multiplexer.order().error) multiplexer = connect(multiplexer.line());
  }
}

void Link::renew() {
  for (Multiplexer& multiplexer : multiplexers_) {
    transport::Line line = multiplexer.line();
    ++line.generation;
    multiplexer = connect(line);
  }
}

std::size_t Link::drain() {
  std::size_t bytes = 0;
  for (Multiplexer& multiplexer : multiplexers_) bytes += multiplexer.drain();
  return bytes;
}

}  // namespace shunt::link
