#include "control/tree.hpp"

#include <algorithm>
#include <thread>

#include "control/dialogue.hpp"

namespace shunt::control {

Tree::Tree(transport::Switchboard& switchboard, Instant deadline) : rank_(switchboard.directory().self) {
  std::vector<std::uint32_t> peers{(std::max(rank_, 1U) - 1) / 2, 2 * rank_ + 1, 2 * rank_ + 2};
  std::erase_if(peers,
                [&](std::uint32_t peer) { return peer == rank_ || peer >= switchboard.directory().contacts.size(); });
  for (auto& [peer, stream] : connect_to(switchboard, peers, transport::Purpose::control, deadline)) {
    neighbours_.push_back({peer, std::move(stream)});
  }
}

void Tree::send_to_parent(const std::string& message) {
  for (Neighbour& neighbour : neighbours_) {
    if (neighbour.rank < rank_) neighbour.stream.send(message);
  }
}

void Tree::send_to_neighbours(const std::string& message, std::uint32_t except) {
  for (Neighbour& neighbour : neighbours_) {
    if (neighbour.rank != except) neighbour.stream.send(message);
  }
}

void Tree::receive(const std::function<void(std::uint32_t, const std::string&)>& on_message,
                   const std::function<void(std::uint32_t, const std::string&)>& on_end) {
  for (auto next = neighbours_.begin(); next != neighbours_.end();) {
    const auto neighbour = next++;
    const std::uint32_t rank = neighbour->rank;
    while (const auto message = neighbour->stream.receive()) on_message(rank, *message);
    if (const auto cause = neighbour->stream.ended()) {
      neighbours_.erase(neighbour);
      on_end(rank, *cause);
    }
  }
}

void Tree::add_interests(std::vector<pollfd>& interests) {
  for (Neighbour& neighbour : neighbours_) neighbour.stream.add_interests(interests);
}

void Tree::drain(Instant deadline) {
  while (true) {
    neighbours_.remove_if([](Neighbour& neighbour) { return neighbour.stream.drain(); });
    if (neighbours_.empty() || Clock::now() >= deadline) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace shunt::control
