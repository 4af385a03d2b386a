#include "observe/lateness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace shunt::observe {
namespace {

constexpr double kLateSeconds = 0.02;
constexpr double kLatelySeconds = 4;
constexpr std::size_t kLeastCallsToCompare = 16;
constexpr int kLeastLateCalls = 3;
constexpr double kLeastPartLost = 0.05;

struct Arrival {
  int rank = 0;
  double gap = 0;  ///< Since the rank's call before.
  double seconds = 0;
};

/// By number, the latest first, the calls that every rank has ended.
std::map<std::uint64_t, std::vector<Arrival>, std::greater<>> gather_arrivals(const pb::Record& record) {
  std::map<std::uint64_t, std::vector<Arrival>, std::greater<>> arrivals;
  for (const pb::Rank& rank : record.ranks()) {
    for (int index = 1; index < rank.calls_size(); ++index) {
      const pb::Call& before = rank.calls(index - 1);
      const pb::Call& call = rank.calls(index);
      if (!call.has_seconds() || before.on_device() != call.on_device() || before.number() + 1 != call.number())
        continue;
      arrivals[2 * call.number() + (call.on_device() ? 1 : 0)].push_back(
          {static_cast<int>(rank.rank()), call.start() - before.start() - before.seconds(), call.seconds()});
    }
  }
  std::erase_if(arrivals, [&](const auto& call) { return call.second.size() != record.size(); });
  return arrivals;
}

/// The last to come, and for how long the others waited because of it. A slow link also makes some ranks enter late,
/// but only because they left the call before late, so their gap is no longer than the others'.
std::pair<int, double> find_latecomer(const std::vector<Arrival>& call) {
  const Arrival& last = *std::ranges::max_element(call, {}, &Arrival::gap);
  const double longer_gap = last.gap - std::ranges::min(call, {}, &Arrival::gap).gap;
  const double shorter_call = std::ranges::max(call, {}, &Arrival::seconds).seconds - last.seconds;
  return {last.rank, std::min(longer_gap, shorter_call)};
}

}  // namespace

std::optional<Verdict> find_late_rank(const pb::Record& record) {
  const auto arrivals = gather_arrivals(record);
  std::map<int, std::pair<int, double>> delays;  // By rank: in how many calls, and by how long in all.
  std::size_t calls = 0;
  double span = 0;
  double lost = 0;
  for (const auto& [number, call] : arrivals) {
    if (calls >= kLeastCallsToCompare && span >= kLatelySeconds) break;
    ++calls;
    span += call.front().gap + call.front().seconds;
    const auto [rank, delay] = find_latecomer(call);
    if (delay < kLateSeconds) continue;
    delays[rank] = {delays[rank].first + 1, delays[rank].second + delay};
    lost += delay;
  }
  for (const auto& [rank, delay] : delays) {
    // On busy cores every rank is late now and then.
    if (delay.first < kLeastLateCalls || delay.second < kLeastPartLost * span || delay.second < 0.75 * lost) continue;
    return Verdict{"late_rank",
                   fmt::format("{} is often late: the others waited for it in {} of {} calls, {:.0f} ms on average",
                               name_ranks(record, {rank}), delay.first, calls, 1e3 * delay.second / delay.first),
                   {rank}};
  }
  return std::nullopt;
}

}  // namespace shunt::observe
