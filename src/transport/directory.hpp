#pragma once

#include <memory>
#include <vector>

#include "transport/dialer.hpp"

namespace shunt::transport {

class Carrier;

/// How to reach one rank.
struct Contact {
  std::uint32_t host = 0;
  Address local;                            ///< For the ranks of its host.
  std::vector<Address> control;             ///< Alternatives, best first.
  std::vector<std::vector<Address>> rails;  ///< For each TCP rail, likewise.
  std::uint32_t station = 0;                ///< The same for ranks that share their NICs. Numbered as hosts are.
};

/// Everything that a rank needs to connect to the others.
struct Directory {
  Token token{};
  std::uint32_t self = 0;
  std::vector<Contact> contacts;
  std::vector<Address> rail_sources;  ///< This rank's own address on each TCP rail, if the user chose the rails.
  /// One for each rail, or none for TCP. With these, the TCP rails serve only for greetings and relays.
  std::vector<std::shared_ptr<Carrier>> carriers;
  /// The interface of each TCP rail, or an empty name where its address is fixed.
  std::vector<std::string> rail_interfaces{};

  [[nodiscard]] bool is_local(std::uint32_t peer) const { return contacts[peer].host == contacts[self].host; }
  [[nodiscard]] std::uint32_t count_local_ranks() const;
  [[nodiscard]] std::vector<std::uint32_t> first_ranks_of_stations() const;
  /// Throws if two hosts share no family of addresses on a rail. Every rank comes to the same answer.
  void require_common_families(std::size_t rails) const;
  /// What this rank says to start `line`.
  [[nodiscard]] Greeting greeting_for(const Line& line) const;
  /// Null for a line that takes a socket or shared memory.
  [[nodiscard]] std::shared_ptr<Carrier> carrier_of(const Line& line) const;
  /// For a line that is not relayed and has no carrier.
  [[nodiscard]] Dialer dial(const Line& line, Descriptor attached = {}) const;
  /// The socket on which a line with a carrier starts. It may take any network, and does not wait for a dead one.
  [[nodiscard]] Race dial_tether(const Line& line) const;
  /// One hop of a relayed line, over whichever rail answers first.
  [[nodiscard]] Race dial_hop(std::uint32_t peer) const;
  /// A rank of each other station, the likeliest to reach both this rank and `peer` first.
  [[nodiscard]] std::vector<std::uint32_t> relays_to(std::uint32_t peer) const;
};

}  // namespace shunt::transport
