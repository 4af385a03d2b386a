// usage: shunt run -n RANKS footprint_benchmark host|hosts MEASUREMENT ARGUMENT...
//   idle host|device|graph COMMUNICATORS SETTLE_SECONDS SECONDS
//   late SECONDS
//   memory host|device CALLS
//   life BYTES SCHEDULE
// With `hosts` each rank is a host with two rails on loopback. Each rank prints its own figures, as a line of JSON.
#include <malloc.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#ifdef WITH_EMULATOR
#include <cuda_runtime_api.h>
#endif

#include "shunt/shunt.hpp"

namespace {

using Seconds = std::chrono::duration<double>;
using Words = std::vector<std::string>;

constexpr std::size_t kSmallCount = 8;
/// Enough to be timed, and to use every rail.
constexpr std::size_t kLargeCount = 1 << 16;

#ifdef WITH_EMULATOR
void require(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

void replay(cudaStream_t stream, const std::function<void()>& work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  work();
  require(cudaStreamEndCapture(stream, &graph));
  require(cudaGraphInstantiate(&executable, graph, 0));
  require(cudaGraphLaunch(executable, stream));
  require(cudaStreamSynchronize(stream));
  require(cudaGraphExecDestroy(executable));
  require(cudaGraphDestroy(graph));
}
#endif

/// Makes all-reduces on the host, on a device, or through a graph.
class Caller {
 public:
  explicit Caller(std::string memory) : memory_(std::move(memory)) {
    if (memory_ == "host") return;
#ifdef WITH_EMULATOR
    cudaStream_t stream = nullptr;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    stream_ = {stream, cudaStreamDestroy};
    on_device_ = shunt::allocate_on_device(kLargeCount * sizeof(float));
#else
    throw std::runtime_error("this build has no emulator");
#endif
  }

  void call(shunt::Communicator& communicator, std::size_t count) {
    void* data = on_device_ ? on_device_.get() : on_host_.data();
    const shunt::Operation operation = all_reduce(data, data, count, shunt::DataType::float32);
    if (memory_ == "host") return communicator.run(operation);
#ifdef WITH_EMULATOR
    const auto enqueue = [&] { communicator.enqueue(operation, stream_.get()); };
    memory_ == "graph" ? replay(stream_.get(), enqueue) : enqueue();
    require(cudaStreamSynchronize(stream_.get()));
    if (const auto error = communicator.error()) throw shunt::Error(*error);
#endif
  }

 private:
  std::string memory_;
  std::vector<float> on_host_ = std::vector<float>(kLargeCount);
  std::shared_ptr<void> on_device_;
  std::shared_ptr<std::remove_pointer_t<shunt::Stream>> stream_;
};

shunt::Communicator join(const std::string& placement, const std::string& memory) {
  shunt::Options options{{"SHUNT_ADAPT", "full"}, {"SHUNT_DEVICE", memory == "host" ? "none" : "0"}};
  if (placement == "hosts") {
    options.insert({{"NCCL_HOSTID", std::to_string(getpid())}, {"SHUNT_RAILS", "127.0.0.1,127.0.0.2"}});
  }
  return shunt::Communicator::from_environment(options);
}

void print(const std::string& members) { std::cout << "{" + members + "}\n" << std::flush; }

/// Prints what all the process's threads took while `wait` ran.
void print_core_use(const std::function<void()>& wait) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t before = std::clock();
  wait();
  const double used = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
  print(R"("percent": )" + std::to_string(100 * used / Seconds(std::chrono::steady_clock::now() - start).count()));
}

void idle(const std::string& placement, const Words& words) {
  Caller caller(words.at(0));
  std::vector<shunt::Communicator> communicators;
  while (communicators.size() < std::stoul(words.at(1))) {
    shunt::Communicator& communicator = communicators.emplace_back(join(placement, words.at(0)));
    caller.call(communicator, kLargeCount);
    // This starts the progress thread.
    communicator.start(shunt::barrier()).wait();
  }
  std::this_thread::sleep_for(Seconds(std::stod(words.at(2))));
  print_core_use([&] { std::this_thread::sleep_for(Seconds(std::stod(words.at(3)))); });
  communicators.front().run(shunt::barrier());
}

void late(const std::string& placement, const Words& words) {
  Caller caller("host");
  shunt::Communicator communicator = join(placement, "host");
  caller.call(communicator, kLargeCount);
  print_core_use([&] {
    if (communicator.rank() == 1) std::this_thread::sleep_for(Seconds(std::stod(words.at(0))));
    caller.call(communicator, kLargeCount);
  });
}

std::string describe_usage() {
  std::size_t size = 0;
  std::size_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  const struct mallinfo2 heap = mallinfo2();
  const auto descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return R"({"resident": )" + std::to_string(resident * getpagesize()) + R"(, "heap": )" +
         std::to_string(heap.uordblks + heap.hblkhd) + R"(, "descriptors": )" + std::to_string(descriptors) + "}";
}

/// Every other swap brings a schedule that the job has never seen, so that anything kept for each one shows.
void swap(shunt::Communicator& communicator, std::uint32_t number) {
  constexpr shunt::Collective kAllReduce = shunt::Collective::all_reduce;
  if (number % 2 == 0) return communicator.swap(kAllReduce, "ring");
  shunt::Shape shape{.ranks = communicator.size(),
                     .owner_shares = std::vector<std::uint32_t>(communicator.size(), 10'000)};
  shape.owner_shares.front() += number;
  communicator.admit(shunt::Schedule::builtin("direct", kAllReduce, shape));
  communicator.swap(kAllReduce, "direct");
}

void memory(const std::string& placement, const Words& words) {
  constexpr std::size_t kCallsPerSwap = 100;
  constexpr std::size_t kSamples = 10;
  Caller caller(words.at(0));
  shunt::Communicator communicator = join(placement, words.at(0));
  std::string samples;
  samples.reserve(1024);
  for (std::uint32_t sample = 0, swaps = 0; sample < kSamples; ++sample) {
    for (std::size_t call = 0; call < std::stoul(words.at(1)) / kSamples; ++call) {
      if (call % kCallsPerSwap == 0 && communicator.rank() == 0) swap(communicator, swaps++);
      caller.call(communicator, kSmallCount);
    }
    samples += (sample > 0 ? ", " : "") + describe_usage();
  }
  print(R"("swaps": )" + std::to_string(communicator.status().migration_count) + R"(, "samples": [)" + samples + "]");
}

/// Shared pages count in proportion.
std::size_t proportional_bytes() {
  std::ifstream summary("/proc/self/smaps_rollup");
  for (std::string word; summary >> word && word != "Pss:";) {
  }
  std::size_t kibibytes = 0;
  summary >> kibibytes;
  return kibibytes << 10;
}

void check_sums(shunt::Communicator& communicator, std::vector<float>& input, std::vector<float>& output, int seed) {
  const int ranks = communicator.size();
  const int rank = communicator.rank();
  const auto base = [&](std::size_t index) { return static_cast<int>((index + seed) % 97); };
  for (std::size_t index = 0; index < input.size(); ++index) input[index] = static_cast<float>(base(index) + rank);
  communicator.run(all_reduce(input.data(), output.data(), input.size(), shunt::DataType::float32));
  for (std::size_t index = 0; index < output.size(); ++index) {
    if (output[index] != static_cast<float>(ranks * (2 * base(index) + ranks - 1)) / 2)
      throw std::runtime_error("a sum is wrong");
  }
}

/// Starts, sums, swaps, sums again and stops. The times are the system's monotonic clock, which the launcher shares.
void life(const std::string& placement, const Words& words) {
  const auto now = [] { return std::to_string(Seconds(std::chrono::steady_clock::now().time_since_epoch()).count()); };
  std::vector<float> input(std::stoul(words.at(0)) / sizeof(float));
  std::vector<float> output(input.size());
  shunt::Communicator communicator = join(placement, "host");
  std::string members = R"("joined": )" + now();
  check_sums(communicator, input, output, 0);
  members += R"(, "summed": )" + now();
  std::size_t most = proportional_bytes();
  if (communicator.rank() == 0) communicator.swap(shunt::Collective::all_reduce, words.at(1));
  members += R"(, "first": ")" + communicator.status().schedule + '"';
  for (int call = 1; call <= 3; ++call) {
    check_sums(communicator, input, output, call);
    most = std::max(most, proportional_bytes());
  }
  const shunt::Status status = communicator.status();
  communicator.run(shunt::barrier());
  print(members + R"(, "last": ")" + status.schedule + R"(", "swaps": )" + std::to_string(status.migration_count) +
        R"(, "connections": )" + std::to_string(status.connections_opened) + R"(, "pss": )" + std::to_string(most));
}

}  // namespace

int main(int count, char** arguments) {
  try {
    const std::map<std::string, void (*)(const std::string&, const Words&)> measurements{
        {"idle", idle}, {"late", late}, {"memory", memory}, {"life", life}};
    if (count < 4)
      throw std::invalid_argument("usage: footprint_benchmark host|hosts idle|late|memory|life ARGUMENT...");
    measurements.at(arguments[2])(arguments[1], {arguments + 3, arguments + count});
    return 0;
  } catch (const std::exception& exception) {
    std::cerr << exception.what() << '\n';
    return 1;
  }
}
