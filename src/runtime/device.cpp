#include "shunt/device.hpp"

#include <algorithm>

#include "gpu/driver.hpp"

namespace shunt {

std::optional<int> current_device() {
  try {
    return gpu::driver().current_device();
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<int> device_of(const void* pointer) {
  if (pointer == nullptr || !current_device()) return std::nullopt;
  const gpu::Residence residence = gpu::driver().residence_of(pointer);
  return residence.kind >= gpu::Residence::Kind::managed ? std::optional(residence.ordinal) : std::nullopt;
}

std::shared_ptr<void> allocate_on_device(std::size_t size) {
  return gpu::driver().allocate(gpu::driver().current_device(), std::max<std::size_t>(size, 1));
}

}  // namespace shunt
