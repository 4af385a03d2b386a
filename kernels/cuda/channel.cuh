// One direction of a block's queue to a peer: straight to the peer's memory, or through the proxy. Thread 0 calls the
// methods, and none of them waits.
#pragma once

#include "device_kernels/task.cuh"
#include "device_kernels/watch.cuh"

namespace shunt::cuda {

/// Compilers turn the defaulted comparison into a memcmp on local memory.
SHUNT_DEVICE bool differ(const wire::Signature& left, const wire::Signature& right) {
  return ((left.count ^ right.count) | (left.root ^ right.root) | (left.collective ^ right.collective) |
          (left.type ^ right.type) | (left.op ^ right.op)) != 0;
}

class Channel {
 public:
  /// With `staging`, a peer on this host is reached by the low-latency protocol.
  SHUNT_DEVICE void open(const device::Job& job, const device::Errand& errand, std::uint32_t queue, std::uint32_t port,
                         device::PlainFrame* staging) {
    const device::Peer peer = job.peers[errand.peer];
    errand_ = errand;
    queue_ = queue;
    own_ = peer.own;
    theirs_ = peer.theirs;
    staging_ = own_ != nullptr ? staging : nullptr;
    port_ = job.ports + port;
    port_count_ = &job.state->port_counts[port];
    stage_ = Stage::idle;
  }

  [[nodiscard]] SHUNT_DEVICE const device::Errand& errand() const { return errand_; }
  [[nodiscard]] SHUNT_DEVICE bool is_proxied() const { return own_ == nullptr; }
  [[nodiscard]] SHUNT_DEVICE std::uint32_t payload_capacity() const {
    return (staging_ != nullptr ? device::kFlaggedSlice : device::kSlice) + wire::kSliceSlack;
  }

  /// Room for a frame, or null.
  SHUNT_DEVICE std::byte* reserve() const {
    if (is_proxied()) return *port_count_ - acquire(&port_->served) < device::kPortDepth ? port_slot().frame : nullptr;
    const device::Queue& queue = own_->queues[queue_];
    if (staging_ != nullptr) {
      return queue.flagged_sent - acquire(&queue.flagged_released) < device::kDepth ? staging_->frame : nullptr;
    }
    return queue.sent - acquire(&queue.released) < device::kDepth ? slot_of(theirs_, queue.sent).frame : nullptr;
  }

  /// Sends the frame, if need be by setting `task`.
  SHUNT_DEVICE void commit(std::uint32_t size, Task& task) const {
    if (is_proxied()) {
      port_slot().errand = errand_;
      port_slot().size = size;
      return release(&port_->requested, ++*port_count_);
    }
    device::Queue& queue = own_->queues[queue_];
    if (staging_ != nullptr) {
      staging_->size = size;
      return task.set(Task::Kind::add_flags, flagging_of(theirs_, queue.flagged_sent++, size));
    }
    slot_of(theirs_, queue.sent).size = size;
    release(&theirs_->queues[queue_].arrived, ++queue.sent);
  }

  /// Whether the proxy has handed every frame of this port to the network.
  [[nodiscard]] SHUNT_DEVICE bool is_flushed() const { return acquire(&port_->served) == *port_count_; }

  /// The next frame, or null. It may set `task`, and must then be called again. `finish_reading` ends the frame.
  SHUNT_DEVICE const std::byte* read(Task& task) {
    if (is_proxied()) return read_proxied();
    if (staging_ != nullptr) return read_flagged(task);
    const std::uint32_t received = own_->queues[queue_].received;
    return acquire(&own_->queues[queue_].arrived) != received ? slot_of(own_, received).frame : nullptr;
  }

  /// Whether a task of `read` has just run, whose outcome the next task would overwrite.
  [[nodiscard]] SHUNT_DEVICE bool is_unpacking() const { return staging_ != nullptr && stage_ != Stage::idle; }

  static SHUNT_DEVICE std::uint32_t size_of_frame(const std::byte* frame) {
    return load<std::uint64_t>(frame - wire::kFramePrefix);
  }

  SHUNT_DEVICE void finish_reading() {
    stage_ = Stage::idle;
    if (is_proxied()) {
      ++*port_count_;
    } else if (staging_ == nullptr) {
      release(&theirs_->queues[queue_].released, ++own_->queues[queue_].received);
    }
  }

 private:
  enum class Stage : std::uint8_t { idle, asked, wiping };

  /// Flags count from 1 to kFlagCycle. They start near its end, so that every test passes the point where they wrap.
  static constexpr std::uint32_t kFlagCycle = 1U << 31;
  static SHUNT_DEVICE std::uint32_t flag_of(std::uint32_t frames) { return (frames - 16) % kFlagCycle + 1; }

  [[nodiscard]] SHUNT_DEVICE device::Slot& port_slot() const { return port_->slots[*port_count_ % device::kPortDepth]; }

  [[nodiscard]] SHUNT_DEVICE device::Slot& slot_of(device::Inbox* inbox, std::uint32_t frames) const {
    return inbox->slots[queue_][frames % device::kDepth];
  }

  [[nodiscard]] SHUNT_DEVICE Flagging flagging_of(device::Inbox* inbox, std::uint32_t frames,
                                                  std::uint32_t size) const {
    return {inbox->queues[queue_].flagged[frames % device::kDepth], &staging_->size, 1 + (size + 7) / 8,
            flag_of(frames)};
  }

  SHUNT_DEVICE const std::byte* read_proxied() {
    if (stage_ == Stage::idle) {
      stage_ = Stage::asked;
      port_slot().errand = errand_;
      release(&port_->requested, *port_count_ + 1);
    }
    return acquire(&port_->served) != *port_count_ ? port_slot().frame : nullptr;
  }

  // A long frame leaves flags that shorter ones do not overwrite. So each slot is wiped once in a cycle, before any of
  // them could match again.
  SHUNT_DEVICE const std::byte* read_flagged(Task& task) {
    std::uint32_t& received = own_->queues[queue_].flagged_received;
    Flagging flagging = flagging_of(own_, received, 0);
    if (stage_ == Stage::idle || task.incomplete) {
      const std::uint64_t first = peek(flagging.pairs).low;
      if (first >> 32 != flagging.flag) return nullptr;
      stage_ = Stage::asked;
      task.set(Task::Kind::remove_flags, flagging_of(own_, received, static_cast<std::uint32_t>(first)));
      return nullptr;
    }
    if (stage_ == Stage::asked && flagging.flag > kFlagCycle - device::kDepth) {
      stage_ = Stage::wiping;
      task.set(Task::Kind::add_flags, {flagging.pairs, flagging.plain, device::kFlaggedPairs, 0});
      return nullptr;
    }
    // The block has the values that it read, so only a wipe needs ordering.
    std::uint32_t* credit = &theirs_->queues[queue_].flagged_released;
    stage_ == Stage::wiping ? release(credit, ++received) : poke(credit, ++received);
    return staging_->frame;
  }

  device::Errand errand_;
  std::uint32_t queue_;
  Stage stage_;
  device::Inbox* own_;
  device::Inbox* theirs_;
  device::PlainFrame* staging_;
  device::Port* port_;
  std::uint32_t* port_count_;
};

}  // namespace shunt::cuda
