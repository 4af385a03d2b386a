#pragma once

#include <poll.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "base/clock.hpp"
#include "wire/slice.hpp"

namespace shunt::transport {

enum class Direction { send, receive };

/// Carries whole frames, in order, both ways between two endpoints. No method blocks, and one thread calls at a time.
class Connection {
 public:
  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  /// The size of the largest frame.
  [[nodiscard]] virtual std::size_t capacity() const = 0;

  /// Whether the room is the peer's memory, so that `flush` only makes sure of waking the peer, and never fails.
  [[nodiscard]] virtual bool is_direct() const { return false; }

  /// The peer's process, if the connection is direct and the system says. Otherwise 0.
  [[nodiscard]] virtual int peer_process() const { return 0; }

  /// Room for the next frame, or null while there is none. Reserving again before `commit` gives the same room.
  virtual std::byte* reserve() = 0;
  /// Copies into the room. Any other write is right too, but may be slower.
  virtual void write(std::byte* room, const std::byte* source, std::size_t size) = 0;
  /// Sends the first `size` bytes of the room; at least one.
  virtual void commit(std::size_t size) = 0;
  /// Reserves, writes and commits at once, or returns false if there is no room. The frame starts wire::kFramePrefix
  /// bytes into `prefixed`. The transport may overwrite those, and keeps no pointer.
  virtual bool offer(std::span<std::byte> prefixed) {
    std::byte* room = reserve();
    if (room == nullptr) return false;
    write(room, &prefixed[wire::kFramePrefix], prefixed.size() - wire::kFramePrefix);
    commit(prefixed.size() - wire::kFramePrefix);
    return true;
  }
  /// True once every committed frame will arrive with no further call on this end.
  virtual bool flush() = 0;

  /// The next frame, or an empty span while there is none. It stays the next until `release`, but may move
  /// when its thread turns to other work.
  virtual std::span<const std::byte> peek() = 0;
  virtual void release() = 0;

  /// Prepares to sleep until a refused `reserve`, `flush` or `peek` may succeed. Returns what to poll, or nothing if
  /// there is no need to sleep. Either way `disarm` must follow, with the events that the poll gave.
  virtual std::optional<pollfd> arm(Direction direction) = 0;
  virtual void disarm(short events) = 0;

  /// Why nothing more will move in this direction, if that is so. Frames that had arrived can still be read.
  [[nodiscard]] virtual std::optional<std::string> ended(Direction direction) const = 0;

  /// Bytes that would be lost if the connection were destroyed now.
  virtual std::size_t undelivered() = 0;
  /// Whether fewer than `bytes` are in the network. If not, news of their arrival is hastened, and ends the driver's
  /// sleep. Only a bundle knows, so other connections never hold a sender back.
  virtual bool has_under_way_less_than(std::size_t /*bytes*/) { return true; }
  /// Likewise, but discards what arrives, so that a peer which is closing too can finish.
  std::size_t drain() {
    while (!peek().empty()) release();
    return undelivered();
  }
  /// For how long in all the network has held undelivered bytes of this end. Zero if the transport cannot tell.
  [[nodiscard]] virtual Duration busy_time() const = 0;
  /// For how long the network has lost all that this end sent and resent. A peer that does not read is not silent.
  [[nodiscard]] virtual Duration silence() const = 0;
};

}  // namespace shunt::transport
