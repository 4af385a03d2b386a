#include "transport/directory.hpp"

#include <algorithm>
#include <set>

#include "base/fail.hpp"

namespace shunt::transport {
namespace {

const Address* find_family(const std::vector<Address>& addresses, int family) {
  const auto found = std::ranges::find(addresses, family, &Address::family);
  return found != addresses.end() ? &*found : nullptr;
}

/// From this rank's own address on the rail, in the best family that both ends have.
Dialer dial_rail(const Directory& directory, const Line& line) {
  const std::vector<Address>& theirs = directory.contacts[line.peer].rails[line.rail];
  const Greeting greeting = directory.greeting_for(line);
  if (directory.rail_sources.empty()) return {theirs, std::nullopt, greeting};
  Address source = directory.rail_sources[line.rail];
  if (find_family(theirs, source.family()) == nullptr) {
    const Address* second = find_family(directory.contacts[directory.self].rails[line.rail], theirs.front().family());
    if (second == nullptr) return {theirs, std::nullopt, greeting};
    source = second->with_port(0);
  }
  std::vector<Address> alike = theirs;
  std::erase_if(alike, [&](const Address& address) { return address.family() != source.family(); });
  return {alike, source, greeting};
}

std::vector<std::uint32_t> ranks_without(const std::vector<Contact>& contacts, std::size_t rail, int family) {
  std::vector<std::uint32_t> ranks;
  for (std::uint32_t rank = 0; rank < contacts.size(); ++rank) {
    if (find_family(contacts[rank].rails[rail], family) == nullptr) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace

void Directory::require_common_families(std::size_t rails) const {
  for (std::size_t rail = 0; rail < rails; ++rail) {
    const std::vector<std::uint32_t> ipv6_only = ranks_without(contacts, rail, AF_INET);
    for (const std::uint32_t one : ranks_without(contacts, rail, AF_INET6)) {
      for (const std::uint32_t other : ipv6_only) {
        if (contacts[one].host == contacts[other].host) continue;
        fail(ErrorCode::invalid_usage, "on rail {}, rank {} has only IPv4 ({}) and rank {} has only IPv6 ({})", rail,
             one, describe_addresses(contacts[one].rails[rail]), other,
             describe_addresses(contacts[other].rails[rail]));
      }
    }
  }
}

std::uint32_t Directory::count_local_ranks() const {
  return std::ranges::count(contacts, contacts[self].host, &Contact::host);
}

std::vector<std::uint32_t> Directory::first_ranks_of_stations() const {
  std::vector<std::uint32_t> ranks;
  for (std::uint32_t rank = 0; rank < contacts.size(); ++rank) {
    if (contacts[rank].station == ranks.size()) ranks.push_back(rank);
  }
  return ranks;
}

Greeting Directory::greeting_for(const Line& line) const {
  return {token, line.peer, {self, line.purpose, line.rail, line.generation}};
}

std::shared_ptr<Carrier> Directory::carrier_of(const Line& line) const {
  const bool is_carried = line.rail < carriers.size() && line.purpose != Purpose::relay && !is_local(line.peer);
  return is_carried ? carriers[line.rail] : nullptr;
}

Dialer Directory::dial(const Line& line, Descriptor attached) const {
  const Contact& contact = contacts[line.peer];
  if (is_local(line.peer)) return {{contact.local}, {}, greeting_for(line), std::move(attached)};
  if (line.rail == kMeetingNetwork) return {contact.control, {}, greeting_for(line)};
  return dial_rail(*this, line);
}

// The second dialler starts with the rail's own address, which works if the rail does.
Race Directory::dial_tether(const Line& line) const {
  const Contact& contact = contacts[line.peer];
  std::vector<Address> addresses = contact.control;
  const auto find = [&](const Address& address) {
    return std::ranges::find(addresses, address.host(), &Address::host);
  };
  for (const std::vector<Address>& rail : contact.rails) {
    if (find(rail.front()) == addresses.end()) addresses.push_back(rail.front());
  }
  std::list<Dialer> dialers;
  dialers.emplace_back(addresses, std::nullopt, greeting_for(line));
  if (addresses.size() > 1) {
    const auto own = line.rail < contact.rails.size() ? find(contact.rails[line.rail].front()) : addresses.begin();
    std::rotate(addresses.begin(), std::max(own, addresses.begin() + 1), addresses.end());
    dialers.emplace_back(addresses, std::nullopt, greeting_for(line));
  }
  return Race(std::move(dialers));
}

Race Directory::dial_hop(std::uint32_t peer) const {
  const std::size_t rails = is_local(peer) ? 1 : std::min(contacts[peer].rails.size(), contacts[self].rails.size());
  std::list<Dialer> dialers;
  for (std::size_t rail = 0; rail < rails; ++rail) {
    dialers.push_back(dial({peer, Purpose::relay, static_cast<std::uint16_t>(rail)}));
  }
  return Race(std::move(dialers));
}

// Pairs start at different ranks, so that one rank does not relay for all.
std::vector<std::uint32_t> Directory::relays_to(std::uint32_t peer) const {
  std::set<std::uint32_t> stations{contacts[self].station, contacts[peer].station};
  std::vector<std::uint32_t> relays;
  for (std::size_t step = 0; step < contacts.size(); ++step) {
    const auto rank = static_cast<std::uint32_t>((self + peer + step) % contacts.size());
    if (stations.insert(contacts[rank].station).second) relays.push_back(rank);
  }
  // A rank with no NIC left can be reached only from its own host. Both hosts get an early turn.
  for (const std::uint32_t end : {self, peer}) {
    const auto mate = std::ranges::find(relays, contacts[end].host, [&](auto rank) { return contacts[rank].host; });
    if (mate != relays.end()) std::rotate(relays.begin(), mate, mate + 1);
  }
  return relays;
}

}  // namespace shunt::transport
