#include "gpu/proxy.hpp"

#include <cstring>

namespace shunt::gpu {

Proxy::Proxy(const Workspace& workspace, const link::Network& network)
    : ports_(workspace.job().ports, workspace.job().ports != nullptr ? device::kPorts : 0),
      network_(network),
      by_peer_(workspace.ranks()) {}

link::Link& Proxy::link_to(std::uint32_t peer) {
  std::atomic<link::Link*>& known = by_peer_.at(peer);
  if (known == nullptr) {
    const std::scoped_lock lock(mutex_);
    if (known == nullptr) known = &links_.emplace_back(network_, peer, transport::Purpose::device);
  }
  return *known;
}

bool Proxy::progress() {
  bool moved = false;
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    device::Port& port = ports_[index];
    if (std::atomic_ref(port.requested).load(std::memory_order_acquire) == port.served) continue;
    device::Slot& slot = port.slots[port.served % device::kPortDepth];
    link::Multiplexer& multiplexer = link_to(slot.errand.peer).on_rail(slot.errand.rail);
    if (!(slot.errand.sends != 0 ? send(slot, multiplexer, committed_[index]) : receive(slot, multiplexer))) continue;
    std::atomic_ref(port.served).store(port.served + 1, std::memory_order_release);
    moved = true;
  }
  return moved;
}

bool Proxy::send(const device::Slot& slot, link::Multiplexer& multiplexer, bool& committed) {
  if (!committed) {
    const std::span<std::byte> room = multiplexer.reserve(slot.errand.lane);
    if (room.empty()) return false;
    multiplexer.write(room.data(), slot.frame, slot.size);
    multiplexer.commit(slot.errand.lane, slot.size);
  }
  committed = !multiplexer.flush();
  return !committed;
}

bool Proxy::receive(device::Slot& slot, link::Multiplexer& multiplexer) {
  const std::span<const std::byte> slice = multiplexer.peek(slot.errand.lane);
  if (slice.empty()) return false;
  slot.size = slice.size();
  std::memcpy(slot.frame, slice.data(), slice.size());
  multiplexer.release(slot.errand.lane);
  return true;
}

std::vector<link::Multiplexer*> Proxy::multiplexers() {
  std::vector<link::Multiplexer*> all;
  const std::scoped_lock lock(mutex_);
  for (link::Link& link : links_) {
    for (link::Multiplexer& multiplexer : link.multiplexers()) all.push_back(&multiplexer);
  }
  return all;
}

void Proxy::absorb() {
  for (link::Multiplexer* multiplexer : multiplexers()) {
    // A connection that only a refused plan asked for may have failed, and harms nobody.
    if (multiplexer->order().settled && !multiplexer->order().error) multiplexer->absorb();
  }
}

std::size_t Proxy::drain() {
  std::size_t bytes = 0;
  for (link::Multiplexer* multiplexer : multiplexers()) bytes += multiplexer->drain();
  return bytes;
}

}  // namespace shunt::gpu
