// usage: shunt run -n 2 overhead_benchmark BYTES SETTING...
// Times all-reduces on one communicator for each SHUNT_ADAPT setting. They take turns every few calls on the same
// buffers, since separate runs differ by far more than telemetry costs. Prints microseconds for a call, as JSON.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include "shunt/shunt.hpp"

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kCallsPerTurn = 4;
constexpr std::size_t kBytesPerSetting = std::size_t{1} << 30;

double time_turn(shunt::Communicator& communicator, const shunt::Operation& operation) {
  const Clock::time_point start = Clock::now();
  for (int call = 0; call < kCallsPerTurn; ++call) communicator.run(operation);
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / kCallsPerTurn;
}

/// The median turn of each communicator.
std::vector<double> compare(std::vector<shunt::Communicator>& communicators, const shunt::Operation& operation) {
  const std::size_t turns = std::clamp<std::size_t>(kBytesPerSetting / kCallsPerTurn / operation.count / 4, 7, 200);
  std::vector<std::vector<double>> times(communicators.size());
  for (std::size_t turn = 0; turn < turns; ++turn) {
    for (std::size_t place = 0; place < communicators.size(); ++place) {
      const std::size_t index = (place + turn) % communicators.size();
      times[index].push_back(time_turn(communicators[index], operation));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& samples : times) {
    std::ranges::sort(samples);
    medians.push_back(samples[turns / 2]);
  }
  return medians;
}

void measure(std::size_t bytes, const std::vector<std::string>& settings) {
  std::vector<shunt::Communicator> communicators;
  communicators.reserve(settings.size());
  for (const std::string& setting : settings) {
    communicators.push_back(shunt::Communicator::from_environment({{"SHUNT_ADAPT", setting}}));
  }
  const std::size_t count = std::max<std::size_t>(bytes / sizeof(float), 1);
  const std::vector<float> input(count);
  std::vector<float> output(count);
  const auto apart = compare(communicators, all_reduce(input.data(), output.data(), count, shunt::DataType::float32));
  const auto in_place =
      compare(communicators, all_reduce(output.data(), output.data(), count, shunt::DataType::float32));
  for (std::size_t index = 0; index < settings.size() && communicators[0].rank() == 0; ++index) {
    std::cout << R"({"out_of_place": )" << apart[index] << R"(, "in_place": )" << in_place[index] << "}\n";
  }
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count < 3) throw std::invalid_argument("usage: overhead_benchmark BYTES SETTING...");
    measure(std::stoull(arguments[1]), {arguments + 2, arguments + count});
    return 0;
  } catch (const std::exception& exception) {
    std::cerr << exception.what() << '\n';
    return 1;
  }
}
