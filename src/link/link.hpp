#pragma once

#include <vector>

#include "link/multiplexer.hpp"

namespace shunt::link {

/// What all the links of one driving thread share. It outlives them.
struct Network {
  transport::Switchboard& switchboard;
  Poller& poller;
  Traffic& traffic;
  std::uint32_t rails;
};

/// The connections to one peer: one through shared memory, or one on each rail. They are made in the background.
class Link {
 public:
  /// Both ends must give the same purpose and generation.
  Link(const Network& network, std::uint32_t peer, transport::Purpose purpose, std::uint32_t generation = 0);

  /// Its address lasts as long as the link.
  Multiplexer& on_rail(std::size_t rail) { return multiplexers_[rail % multiplexers_.size()]; }
  std::span<Multiplexer> multiplexers() { return multiplexers_; }

  /// Whether every connection is made. Throws if one cannot be.
  [[nodiscard]] bool ready() const;
  /// Orders again the connections that could not be made.
  void retry();
  /// Closes the connections and orders those of the next generation.
  void renew();
  /// The sum of Multiplexer::drain.
  std::size_t drain();

 private:
  [[nodiscard]] Multiplexer connect(const transport::Line& line) const;

  Network network_;
  std::vector<Multiplexer> multiplexers_;
};

}  // namespace shunt::link
