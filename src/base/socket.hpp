// Stream sockets that never block and never raise SIGPIPE.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "base/address.hpp"
#include "base/descriptor.hpp"

namespace shunt {

Descriptor listen_on(const Address& address);
/// Empty if no connection is waiting.
Descriptor accept_from(const Descriptor& listener);
/// Starts to connect, from `source` if given. A refusal shows here as an Error, or later as the end of the stream.
Descriptor start_connecting(const Address& address, const Address* source = nullptr);
Address local_address(const Descriptor& socket);
/// Makes the kernel end the connection about 20 s after the other host vanishes. A frozen process does not count.
void keep_alive(const Descriptor& socket);

struct IoResult {
  std::size_t bytes = 0;  ///< 0 if the socket is not ready, or has ended.
  bool ended = false;
  int error = 0;  ///< Why it ended; 0 for an orderly close.
};

/// `attached` is a descriptor that travels with the bytes over a Unix socket.
IoResult send_some(const Descriptor& socket, std::span<const std::byte> bytes, const Descriptor* attached = nullptr);
IoResult receive_some(const Descriptor& socket, std::span<std::byte> bytes, Descriptor* attached = nullptr);

}  // namespace shunt
