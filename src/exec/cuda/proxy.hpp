#pragma once

#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <vector>

#include "gpu/workspace.hpp"
#include "link/link.hpp"

namespace shunt::gpu {

/// Carries kernels' slices over links. It knows no program or plan, and only follows the kernels' errands, so it serves
/// a replayed graph as it does any launch. It makes no CUDA call, and no method blocks.
///
/// Its links last as long as the communicator.
class Proxy {
 public:
  Proxy(const Workspace& workspace, const link::Network& network);

  /// Orders the connections to `peer`, if they are missing. Any thread may call it.
  link::Link& link_to(std::uint32_t peer);

  /// The rest belongs to one thread. True if anything happened.
  bool progress();
  /// Sets aside all that has arrived, for peers whose eager sends no errand has asked for yet.
  void absorb();
  [[nodiscard]] std::vector<link::Multiplexer*> multiplexers();
  std::size_t drain();

 private:
  static bool send(const device::Slot& slot, link::Multiplexer& multiplexer, bool& committed);
  static bool receive(device::Slot& slot, link::Multiplexer& multiplexer);

  std::span<device::Port> ports_;
  const link::Network network_;
  std::array<bool, device::kPorts> committed_{};  ///< The port's first errand is a send that awaits its flush.

  std::vector<std::atomic<link::Link*>> by_peer_;
  std::mutex mutex_;
  std::list<link::Link> links_;
};

}  // namespace shunt::gpu
