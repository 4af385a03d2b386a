// Reading another process's memory, where the system allows it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/descriptor.hpp"

namespace shunt {

/// The process at the other end of a Unix socket, or 0 if this process has no number for it.
int process_behind(const Descriptor& socket);

struct ForeignRead {
  std::span<std::byte> target;
  std::uint64_t address;
};

/// Carries out two reads in order. False unless both are complete, and then the targets may hold anything.
bool read_process(int process, const ForeignRead& first, const ForeignRead& second);

}  // namespace shunt
