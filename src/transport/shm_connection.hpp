// Frames through shared memory. The memory is an anonymous file, so it needs no room in /dev/shm and leaves nothing
// behind. A Unix socket beside it wakes a sleeping peer and reveals a dead one.
#pragma once

#include <cstdint>
#include <memory>

#include "base/descriptor.hpp"
#include "transport/connection.hpp"

namespace shunt::transport {

/// The memory for one connection. One end makes it and passes it to the other. Where there is none to be had,
/// this warns once and gives an empty stand-in, for which both ends send their frames over the socket.
Descriptor make_shared_memory(std::uint32_t local_ranks);

/// Exactly one of the two ends is `first`.
std::unique_ptr<Connection> make_shm_connection(Descriptor socket, const Descriptor& memory, bool first);

}  // namespace shunt::transport
