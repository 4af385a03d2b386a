#include "base/other_process.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>

namespace shunt {

int process_behind(const Descriptor& socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 ? credentials.pid : 0;
}

bool read_process(int process, const ForeignRead& first, const ForeignRead& second) {
  const auto here = [](const ForeignRead& read) { return iovec{read.target.data(), read.target.size()}; };
  const auto there = [](const ForeignRead& read) {
    return iovec{reinterpret_cast<void*>(read.address), read.target.size()};
  };
  const std::array targets{here(first), here(second)};
  const std::array sources{there(first), there(second)};
  return process_vm_readv(process, targets.data(), targets.size(), sources.data(), sources.size(), 0) ==
         std::ssize(first.target) + std::ssize(second.target);
}

}  // namespace shunt
