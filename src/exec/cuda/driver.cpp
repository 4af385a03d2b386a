#include "gpu/driver.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <string>
#include <variant>

#include "base/fail.hpp"

namespace shunt::gpu {
namespace {

constexpr const char* kModule = "libshunt-cuda.so";

std::variant<Driver*, std::string> load() {
  void* module = dlopen(kModule, RTLD_NOW | RTLD_LOCAL);
  Dl_info self{};
  if (module == nullptr && dladdr(reinterpret_cast<void*>(&load), &self) != 0) {
    module = dlopen(std::filesystem::path(self.dli_fname).replace_filename(kModule).c_str(), RTLD_NOW | RTLD_LOCAL);
  }
  if (module == nullptr)
    return fmt::format("this is a host-only build, or the CUDA runtime is missing ({})", dlerror());
  auto* entry = reinterpret_cast<decltype(&shunt_cuda_driver)>(dlsym(module, "shunt_cuda_driver"));
  Driver* loaded = entry != nullptr ? entry(SHUNT_VERSION) : nullptr;
  if (loaded == nullptr) return fmt::format("{} belongs to another version of Shunt", kModule);
  return loaded;
}

}  // namespace

Driver& driver() {
  // Never destroyed, since another thread may ask while the process exits.
  static const auto& loaded = *new auto(load());
  if (const auto* reason = std::get_if<std::string>(&loaded)) fail(ErrorCode::unsupported, "{}", *reason);
  return *std::get<Driver*>(loaded);
}

}  // namespace shunt::gpu
