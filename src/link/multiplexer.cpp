#include "link/multiplexer.hpp"

#include <cstring>
#include <utility>

namespace shunt::link {

using transport::Direction;

Multiplexer::Multiplexer(const transport::Line& line, std::shared_ptr<transport::Order> order, Poller& poller,
                         Counter& slices, Counter* bytes)
    : line_(line), order_(std::move(order)), poller_(&poller), slices_(&slices), bytes_(bytes) {}

bool Multiplexer::take_connection() {
  if (!order_->settled) return false;
  if (order_->error) throw ConnectionLost(line_, order_->error->what());
  connection_ = order_->connection.get();
  capacity_ = connection_->capacity();
  is_direct_ = connection_->is_direct();
  spins_ = is_direct_ && poller_->manner() == Poller::Manner::spin;
  return true;
}

void Multiplexer::wait_for(Direction direction) {
  if (const auto cause = connection_->ended(direction)) throw ConnectionLost(line_, *cause);
  poller_->refused(*connection_, direction);
}

std::span<std::byte> Multiplexer::reserve_with_effort(int lane) {
  if (!connected()) return {};
  while (queues_[lane].credits == 0) {
    const std::span<const std::byte> slice = head();
    if (queues_[lane].credits > 0) break;
    if (slice.empty()) {
      wait_for(Direction::receive);
      return {};
    }
    set_aside(slice);
  }
  room_ = connection_->reserve();
  if (room_ != nullptr) return {room_, capacity_};
  wait_for(Direction::send);
  return {};
}

inline std::span<const std::byte> Multiplexer::head() {
  while (true) {
    const std::span<const std::byte> frame = connection_->peek();
    if (frame.empty() || std::exchange(head_was_seen_, true)) return frame;
    wire::LinkHeader header{wire::kQueues, 0};
    if (frame.size() >= sizeof header) std::memcpy(&header, frame.data(), sizeof header);
    const bool only_credits = frame.size() == sizeof header;
    if (header.lane >= wire::kQueues || (!only_credits && frame.size() < sizeof(wire::SliceHeader))) {
      throw ConnectionLost(line_, "the peer sent a malformed frame");
    }
    head_lane_ = header.lane;
    queues_[head_lane_].credits += header.credits;
    poller_->stay_awake();
    if (!only_credits) return frame;
    release_head();
  }
}

inline void Multiplexer::release_head() {
  connection_->release();
  head_was_seen_ = false;
}

void Multiplexer::set_aside(std::span<const std::byte> slice) {
  Queue& queue = queues_[head_lane_];
  if (queue.set_aside.size() >= kWindow) throw ConnectionLost(line_, "the peer sent more than it had credit for");
  if (queue.spare.empty()) queue.spare.emplace_back();
  queue.spare.front().assign(slice.begin(), slice.end());
  queue.set_aside.splice(queue.set_aside.end(), queue.spare, queue.spare.begin());
  release_head();
}

std::span<const std::byte> Multiplexer::peek(int lane) {
  if (!queues_[lane].set_aside.empty()) return queues_[lane].set_aside.front();
  if (!connected()) return {};
  for (auto slice = head(); !slice.empty(); slice = head()) {
    if (head_lane_ == lane) return slice;
    set_aside(slice);
  }
  // The peer may be waiting for credits that found no room earlier. One that has left needs none.
  const bool returned = return_credits(lane) && connection_->flush();
  if (!returned && !connection_->ended(Direction::send)) poller_->refused(*connection_, Direction::send);
  wait_for(Direction::receive);
  return {};
}

void Multiplexer::absorb() {
  if (!connected()) return;
  for (auto slice = head(); !slice.empty(); slice = head()) set_aside(slice);
  if (!connection_->ended(Direction::receive)) poller_->refused(*connection_, Direction::receive);
}

void Multiplexer::take_credits() {
  if (connected() && head().empty() && !connection_->ended(Direction::receive)) {
    poller_->refused(*connection_, Direction::receive);
  }
}

void Multiplexer::release(int lane) {
  Queue& queue = queues_[lane];
  if (queue.set_aside.empty()) {
    release_head();
  } else {
    queue.spare.splice(queue.spare.begin(), queue.set_aside, queue.set_aside.begin());
  }
  if (++queue.owed >= kWindow / 2) return_credits(lane);
}

// Credits ride on slices that go the other way, and get a frame of their own only when half the window is owed.
bool Multiplexer::return_credits(int lane) {
  if (queues_[lane].owed < kWindow / 2) return true;
  std::byte* frame = connection_->reserve();
  if (frame == nullptr) return false;
  slice_unflushed_ = false;
  write_header(frame, lane);
  connection_->commit(sizeof(wire::LinkHeader));
  if (is_direct_) connection_->flush();
  return true;
}

std::size_t Multiplexer::drain() { return connection_ != nullptr ? connection_->drain() : 0; }

Duration Multiplexer::silence() const { return connection_ != nullptr ? connection_->silence() : Duration{}; }

Duration Multiplexer::take_busy_time() {
  if (connection_ == nullptr) return {};
  const Duration before = std::exchange(busy_time_, connection_->busy_time());
  return std::max(busy_time_ - before, Duration{});
}

}  // namespace shunt::link
