#include <algorithm>

#include "base/fail.hpp"
#include "base/interfaces.hpp"
#include "base/settings.hpp"
#include "cli/bench/device_library.hpp"

namespace shunt::cli {
namespace {

/// How many processes of this host come before this one. All must have as many ranks.
int index_on_host(Communicator& processes, int ranks) {
  struct Entry {
    std::size_t host;
    std::int64_t ranks;
  };
  const Entry own{std::hash<std::string>()(host_name()), ranks};
  std::vector<Entry> entries(processes.size());
  processes.run(all_gather(&own, entries.data(), sizeof own, DataType::uint8));
  if (std::ranges::count(entries, own.ranks, &Entry::ranks) != processes.size()) {
    fail(ErrorCode::invalid_usage, "the processes differ in --ngpus");
  }
  entries.resize(processes.rank());
  return static_cast<int>(std::ranges::count(entries, own.host, &Entry::host));
}

DeviceRanks place_ranks(Cuda& cuda, int count, Options options) {
  const int devices = cuda.count_devices();
  const std::optional<int> chosen = Settings::read(options).device;
  if (chosen >= devices) fail(ErrorCode::invalid_argument, "SHUNT_DEVICE={}: there are {} devices", *chosen, devices);
  options["SHUNT_DEVICE"] = std::string("none");
  DeviceRanks ranks{Communicator::from_environment(options)};
  const int first = chosen.value_or(index_on_host(ranks.processes, count) * count);
  for (int local = 0; local < count; ++local) ranks.streams.push_back(cuda.open_stream((first + local) % devices));
  return ranks;
}

class DeviceBackend final : public Backend {
 public:
  DeviceBackend(Cuda& cuda, const DeviceOptions& device, const Options& options)
      : ranks_(place_ranks(cuda, device.ranks, options)),
        place_{cuda.describe(ranks_.streams.front()->device()).name, cuda.is_emulated(), device.graph_launches},
        library_(device.library == "nccl"   ? join_nccl(ranks_)
                 : device.library == "copy" ? open_copy(ranks_)
                                            : join_shunt(ranks_, options)) {}

  [[nodiscard]] std::string description() const override { return library_->description(); }
  [[nodiscard]] Place place() const override { return place_; }
  [[nodiscard]] int rank() const override { return ranks_.first(); }
  [[nodiscard]] int size() const override { return ranks_.total(); }
  [[nodiscard]] int local_ranks() const override { return ranks_.count(); }
  [[nodiscard]] bool can_reduce(DataType /*type*/, ReduceOp op) const override { return library_->can_reduce(op); }
  [[nodiscard]] std::optional<Status> status() const override { return library_->status(); }
  void run(const Operation& operation) override { ranks_.processes.run(operation); }
  void run(const std::vector<Operation>& group) override { ranks_.processes.run(group); }

  std::shared_ptr<std::byte> allocate_on_device(int local, std::size_t size) override {
    return ranks_.streams[local]->allocate(std::max<std::size_t>(size, 1));
  }

  void copy(int local, void* target, const void* source, std::size_t size) override {
    ranks_.streams[local]->enqueue_copy(target, source, size);
    ranks_.streams[local]->wait();
  }

  Calls prepare(const Groups& groups, int rounds, int passes) override {
    if (place_.graph_launches == 0) {
      return [this, groups, rounds, passes] {
        for (int pass = 0; pass < passes; ++pass) enqueue(groups, rounds);
        wait();
      };
    }
    return [this, graphs = capture(groups, rounds), passes] {
      for (int pass = 0; pass < passes; ++pass) {
        for (const std::function<void()>& launch : graphs) launch();
      }
      wait();
    };
  }

 private:
  void enqueue(const Groups& groups, int rounds) {
    try {
      for (int round = 0; round < rounds; ++round) library_->enqueue(groups);
    } catch (const Error&) {
      library_->abort();
      throw;
    }
  }

  std::vector<std::function<void()>> capture(const Groups& groups, int rounds) {
    for (const auto& stream : ranks_.streams) stream->begin_capture();
    enqueue(groups, rounds);
    std::vector<std::function<void()>> graphs;
    graphs.reserve(ranks_.streams.size());
    for (const auto& stream : ranks_.streams) graphs.push_back(stream->end_capture());
    return graphs;
  }

  void wait() {
    for (const auto& stream : ranks_.streams) stream->wait();
    library_->check();
  }

  DeviceRanks ranks_;
  Place place_;
  std::unique_ptr<DeviceLibrary> library_;
};

}  // namespace

std::unique_ptr<Backend> open_devices(const DeviceOptions& device, const Options& options) {
  Cuda* cuda = find_cuda();
  if (cuda == nullptr) fail(ErrorCode::unsupported, "device memory is unsupported: this is a host-only build");
  return std::make_unique<DeviceBackend>(*cuda, device, options);
}

}  // namespace shunt::cli
