#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "link/poller.hpp"
#include "link/traffic.hpp"
#include "transport/exchange.hpp"
#include "wire/pace.hpp"
#include "wire/slice.hpp"

namespace shunt::link {

/// Thrown when a connection that a call needs has ended or could not be made.
class ConnectionLost : public Error {
 public:
  ConnectionLost(const transport::Line& lost, const std::string& cause) : Error(ErrorCode::remote, cause), line(lost) {}

  transport::Line line;
};

/// Gives each lane a queue of slices of its own, both ways, over one connection.
///
/// A slice is read in place if its lane wants it when it comes up. Otherwise it is set aside, so that no lane blocks
/// another; credits bound how many can be. A refused attempt is noted with the poller.
class Multiplexer {
 public:
  static constexpr std::uint16_t kWindow = wire::kWindow;

  /// Until `order` is settled, the queues are full and empty. `bytes` is null if the connection does the counting.
  Multiplexer(const transport::Line& line, std::shared_ptr<transport::Order> order, Poller& poller, Counter& slices,
              Counter* bytes);

  /// Room for a slice, or an empty span. Only `write` may come before `commit`, which fills in the LinkHeader.
  std::span<std::byte> reserve(int lane) {
    room_ = connection_ != nullptr && queues_[lane].credits > 0 ? connection_->reserve() : nullptr;
    return room_ != nullptr ? std::span(room_, capacity_) : reserve_with_effort(lane);
  }
  void write(std::byte* room, const std::byte* source, std::size_t size) { connection_->write(room, source, size); }
  void commit(int lane, std::size_t size) {
    --queues_[lane].credits;
    write_header(room_, lane);
    connection_->commit(size);
    slice_unflushed_ = true;
    slices_->add(1);
    if (bytes_ != nullptr) bytes_->add(size);
  }
  /// True once every committed slice will arrive with no further call.
  bool flush() {
    slice_unflushed_ = slice_unflushed_ && !connection_->flush();
    if (slice_unflushed_) wait_for(transport::Direction::send);
    return !slice_unflushed_;
  }

  /// The lane's next slice, or an empty span. Any other call may move it.
  std::span<const std::byte> peek(int lane);
  void release(int lane);
  /// Where the peer has a core of its own on this host, watches for a frame for about a microsecond. That notices one
  /// sooner than the driver's passes would.
  void wait_briefly(int lane) {
    constexpr int kLooks = 256;
    if (!spins_ || !queues_[lane].set_aside.empty()) return;
    for (int look = 0; look < kLooks && connection_->peek().empty(); ++look) {
    }
  }
  /// Likewise keeps the driver from sleeping after this pass.
  void expect_soon() {
    if (spins_) poller_->stay_awake();
  }

  /// Sets aside all that has arrived, so that one lane's slices cannot keep the peer from sending another's.
  void absorb();
  /// Likewise, but only for frames that hold nothing but credits.
  void take_credits();

  /// Frees the buffers that the lane keeps for setting slices aside.
  void trim(int lane) { queues_[lane].spare.clear(); }
  /// As for transport::Connection.
  std::size_t drain();
  bool has_under_way_less_than(std::size_t bytes) {
    return connection_ == nullptr || connection_->has_under_way_less_than(bytes);
  }
  [[nodiscard]] Duration silence() const;
  /// The growth of the connection's busy time since the last call.
  Duration take_busy_time();

  /// As for transport::Connection.
  [[nodiscard]] bool is_direct() const { return is_direct_; }
  [[nodiscard]] int peer_process() const { return connection_->peer_process(); }
  /// For bytes that the peer has read from this process's memory.
  void count_lent(std::size_t size) {
    if (bytes_ != nullptr) bytes_->add(size);
  }
  [[nodiscard]] const transport::Line& line() const { return line_; }
  [[nodiscard]] const transport::Order& order() const { return *order_; }

 private:
  struct Queue {
    std::uint16_t credits = kWindow;
    std::uint16_t owed = 0;
    std::list<std::vector<std::byte>> set_aside;
    std::list<std::vector<std::byte>> spare;
  };

  bool connected() { return connection_ != nullptr || take_connection(); }
  bool take_connection();
  std::span<std::byte> reserve_with_effort(int lane);
  /// The slice at the head of the connection, once its credits and those before it are taken. Sets `head_lane_`.
  std::span<const std::byte> head();
  void release_head();
  void set_aside(std::span<const std::byte> slice);
  void write_header(std::byte* frame, int lane) {
    const wire::LinkHeader header{static_cast<std::uint16_t>(lane), std::exchange(queues_[lane].owed, 0)};
    std::memcpy(frame, &header, sizeof header);
  }
  bool return_credits(int lane);
  /// Waits for the connection, or throws if that would be for ever.
  void wait_for(transport::Direction direction);

  transport::Line line_;
  std::shared_ptr<transport::Order> order_;
  transport::Connection* connection_ = nullptr;
  std::size_t capacity_ = 0;
  bool is_direct_ = false;
  bool spins_ = false;
  Poller* poller_;
  Counter* slices_;
  Counter* bytes_;

  std::array<Queue, wire::kQueues> queues_;
  std::byte* room_ = nullptr;
  bool slice_unflushed_ = false;
  bool head_was_seen_ = false;
  int head_lane_ = 0;
  Duration busy_time_{};
};

}  // namespace shunt::link
