#include "cli/bench/backend.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "base/fail.hpp"

namespace shunt::cli {
namespace {

class ShuntBackend final : public Backend {
 public:
  explicit ShuntBackend(const Options& options) : communicator_(Communicator::from_environment(options)) {}

  [[nodiscard]] std::string description() const override { return fmt::format("Shunt {}", version()); }
  [[nodiscard]] int rank() const override { return communicator_.rank(); }
  [[nodiscard]] int size() const override { return communicator_.size(); }
  [[nodiscard]] bool can_reduce(DataType /*type*/, ReduceOp /*op*/) const override { return true; }
  [[nodiscard]] std::optional<Status> status() const override { return communicator_.status(); }
  void run(const Operation& operation) override { communicator_.run(operation); }
  void run(const std::vector<Operation>& group) override { communicator_.run(group); }

 private:
  Communicator communicator_;
};

}  // namespace

std::unique_ptr<Backend> open_shunt(const Options& options) { return std::make_unique<ShuntBackend>(options); }

std::unique_ptr<Backend> open_mpi() {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  const std::string path = (program.parent_path() / SHUNT_MPI_MODULE).lexically_normal();
  if (!std::filesystem::exists(path)) {
    fail(ErrorCode::unsupported, "--backend mpi is unsupported: {} is built only where MPI is found", path);
  }
  // MPI's own plugins look its symbols up globally, and it cannot be unloaded.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* create = module != nullptr ? dlsym(module, "shunt_create_mpi_backend") : nullptr;
  if (create == nullptr) fail(ErrorCode::system, "cannot load the MPI backend: {}", dlerror());
  return std::unique_ptr<Backend>(reinterpret_cast<decltype(&shunt_create_mpi_backend)>(create)());
}

}  // namespace shunt::cli
