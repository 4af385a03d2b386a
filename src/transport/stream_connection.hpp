#pragma once

#include <memory>

#include "base/descriptor.hpp"
#include "transport/connection.hpp"

namespace shunt::transport {

/// Frames over a connected stream socket: TCP, or a Unix socket. Both ends must give the same `capacity`.
std::unique_ptr<Connection> make_stream_connection(Descriptor socket, std::size_t capacity);

}  // namespace shunt::transport
