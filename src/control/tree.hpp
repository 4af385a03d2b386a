#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "control/message_stream.hpp"
#include "transport/switchboard.hpp"

namespace shunt::control {

/// A rank's connections in the binary tree that carries control messages. Rank 0 is the root. Each edge keeps order.
class Tree {
 public:
  /// Returns when the rank's edges are connected. Drives the switchboard meanwhile.
  Tree(transport::Switchboard& switchboard, Instant deadline);

  void send_to_parent(const std::string& message);
  /// `except` is the neighbour that the message came from, or this rank.
  void send_to_neighbours(const std::string& message, std::uint32_t except);

  /// Hands over what has arrived, and then reports each neighbour whose connection has ended, once.
  void receive(const std::function<void(std::uint32_t from, const std::string& message)>& on_message,
               const std::function<void(std::uint32_t from, const std::string& cause)>& on_end);
  void add_interests(std::vector<pollfd>& interests);
  /// Waits until all that was sent has arrived, or until `deadline`.
  void drain(Instant deadline);

 private:
  struct Neighbour {
    std::uint32_t rank;
    MessageStream stream;
  };

  std::uint32_t rank_;
  std::list<Neighbour> neighbours_;
};

}  // namespace shunt::control
