#include "cli/bench/device_library.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <future>
#include <utility>

#include "base/fail.hpp"
#include "shunt/nccl.h"

namespace shunt::cli {
namespace {

template <typename Id, typename Create>
Id share_id(DeviceRanks& ranks, Create create) {
  Id id = ranks.processes.rank() == 0 ? create() : Id{};
  ranks.processes.run(broadcast(&id, &id, sizeof id, DataType::uint8, 0));
  return id;
}

class ShuntLibrary final : public DeviceLibrary {
 public:
  ShuntLibrary(DeviceRanks& ranks, Options options) : ranks_(ranks) {
    options["SHUNT_PORT"] = std::to_string(0);  // A fixed one is taken by the processes' communicator.
    const auto id = share_id<UniqueId>(ranks, [&] { return UniqueId::create(options); });
    std::vector<std::future<Communicator>> joining;
    for (int local = 0; local < ranks.count(); ++local) {
      options["SHUNT_DEVICE"] = std::to_string(ranks.streams[local]->device());
      joining.push_back(std::async(std::launch::async, [&, local, options] {
        ranks.streams[local]->select();
        return Communicator(id, ranks.first() + local, ranks.total(), options);
      }));
    }
    for (std::future<Communicator>& joined : joining) communicators_.push_back(joined.get());
  }

  [[nodiscard]] std::string description() const override { return fmt::format("Shunt {}", version()); }
  [[nodiscard]] bool can_reduce(ReduceOp /*op*/) const override { return true; }
  [[nodiscard]] std::optional<Status> status() const override { return communicators_.front().status(); }

  void enqueue(const Groups& groups) override {
    for (int local = 0; local < ranks_.count(); ++local) {
      ranks_.streams[local]->select();
      communicators_[local].enqueue(groups[local], {ranks_.streams[local]->handle()});
    }
  }

  void check() const override {
    for (const Communicator& communicator : communicators_) {
      if (const std::optional<Error> error = communicator.error()) throw Error(*error);
    }
  }

  void abort() noexcept override {
    for (Communicator& communicator : communicators_) communicator.abort();
  }

 private:
  DeviceRanks& ranks_;
  std::vector<Communicator> communicators_;
};

void* find_in_nccl(const char* name) {
  static void* const library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) fail(ErrorCode::unsupported, "cannot load {} from NCCL: {}", name, dlerror());
  return function;
}

// NCCL's function of that name, looked up at its first use, so that an older library serves the calls that it has.
#define NCCL(name)                                     \
  ([] {                                                \
    static void* const found = find_in_nccl(#name);    \
    return reinterpret_cast<decltype(&(name))>(found); \
  }())

class NcclLibrary final : public DeviceLibrary {
 public:
  explicit NcclLibrary(DeviceRanks& ranks) : ranks_(ranks), comms_(ranks.count()) {
    const auto id = share_id<ncclUniqueId>(ranks, [] {
      ncclUniqueId made{};
      require(NCCL(ncclGetUniqueId)(&made));
      return made;
    });
    require(NCCL(ncclGroupStart)());
    for (int local = 0; local < ranks.count(); ++local) {
      ranks.streams[local]->select();
      require(NCCL(ncclCommInitRank)(&comms_[local], ranks.total(), id, ranks.first() + local));
    }
    require(NCCL(ncclGroupEnd)());
  }

  ~NcclLibrary() override {
    for (ncclComm_t comm : comms_) NCCL(ncclCommDestroy)(comm);
  }

  /// Names the file, since Shunt's own library may be standing in for NCCL.
  [[nodiscard]] std::string description() const override {
    int code = 0;
    require(NCCL(ncclGetVersion)(&code));
    Dl_info library{};
    dladdr(find_in_nccl("ncclGetVersion"), &library);
    return fmt::format("NCCL {}.{}.{} in {}", code / 10000, code / 100 % 100, code % 100,
                       std::filesystem::canonical(library.dli_fname).filename().string());
  }

  void enqueue(const Groups& groups) override {
    require(NCCL(ncclGroupStart)());
    for (int local = 0; local < ranks_.count(); ++local) {
      for (const Operation& call : groups[local]) require(issue(call, comms_[local], ranks_.streams[local]->handle()));
    }
    require(NCCL(ncclGroupEnd)());
  }

  void check() const override {
    for (ncclComm_t comm : comms_) {
      ncclResult_t state = ncclSuccess;
      require(NCCL(ncclCommGetAsyncError)(comm, &state));
      require(state);
    }
  }

  void abort() noexcept override {
    for (ncclComm_t comm : std::exchange(comms_, {})) NCCL(ncclCommAbort)(comm);
  }

 private:
  static void require(ncclResult_t result) {
    if (result == ncclSuccess) return;
    fail(ErrorCode::system, "NCCL: {}: {}", NCCL(ncclGetErrorString)(result), NCCL(ncclGetLastError)(nullptr));
  }

  static ncclResult_t issue(const Operation& call, ncclComm_t comm, Stream stream) {
    const auto type = static_cast<ncclDataType_t>(call.type);
    const auto op = static_cast<ncclRedOp_t>(call.reduction.op);
    const auto with = [&](auto function, auto... more) {
      return function(call.input, call.output, call.count, type, more..., comm, stream);
    };
    switch (call.collective) {
      case Collective::all_reduce:
        return with(NCCL(ncclAllReduce), op);
      case Collective::all_gather:
        return with(NCCL(ncclAllGather));
      case Collective::reduce_scatter:
        return with(NCCL(ncclReduceScatter), op);
      case Collective::broadcast:
        return with(NCCL(ncclBroadcast), call.peer);
      case Collective::reduce:
        return with(NCCL(ncclReduce), op, call.peer);
      case Collective::gather:
        return with(NCCL(ncclGather), call.peer);
      case Collective::scatter:
        return with(NCCL(ncclScatter), call.peer);
      case Collective::all_to_all:
        return with(NCCL(ncclAlltoAll));
      case Collective::send:
        return NCCL(ncclSend)(call.input, call.count, type, call.peer, comm, stream);
      case Collective::receive:
        return NCCL(ncclRecv)(call.output, call.count, type, call.peer, comm, stream);
      default:
        fail(ErrorCode::unsupported, "{} is unsupported by NCCL", name_of(call.collective));
    }
  }

  DeviceRanks& ranks_;
  std::vector<ncclComm_t> comms_;
};

class CopyLibrary final : public DeviceLibrary {
 public:
  explicit CopyLibrary(CudaStream& stream) : stream_(stream) {}

  [[nodiscard]] std::string description() const override { return "cudaMemcpyAsync"; }

  void enqueue(const Groups& groups) override {
    for (const Operation& call : groups.front()) {
      if (call.input == nullptr || call.output == nullptr || call.collective == Collective::all_to_all_v) {
        fail(ErrorCode::unsupported, "{} is unsupported by --backend copy", name_of(call.collective));
      }
      if (call.input != call.output) stream_.enqueue_copy(call.output, call.input, call.count * size_of(call.type));
    }
  }

 private:
  CudaStream& stream_;
};

}  // namespace

std::unique_ptr<DeviceLibrary> join_shunt(DeviceRanks& ranks, const Options& options) {
  return std::make_unique<ShuntLibrary>(ranks, options);
}

std::unique_ptr<DeviceLibrary> join_nccl(DeviceRanks& ranks) { return std::make_unique<NcclLibrary>(ranks); }

std::unique_ptr<DeviceLibrary> open_copy(DeviceRanks& ranks) {
  if (ranks.total() != 1) fail(ErrorCode::invalid_argument, "--backend copy takes a job of one rank");
  return std::make_unique<CopyLibrary>(*ranks.streams.front());
}

}  // namespace shunt::cli
