#include "workload/scores.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "fabric/breadth_first.hpp"
#include "sim/multipath.hpp"
#include "workload/cut_bound.hpp"

namespace shunt::workload {
namespace {

enum Pattern : std::uint8_t { kTensor, kData, kPipeline, kExpert, kCache, kPatterns };

constexpr std::array<std::string_view, kPatterns> kPatternNames{"tensor", "data", "pipeline", "expert", "cache"};
constexpr std::array<std::pair<Pattern, std::string_view>, 3> kMixesWithData{
    {{kPipeline, "data+pipeline"}, {kExpert, "data+expert"}, {kCache, "data+cache"}}};

Pattern pattern_of(Traffic traffic) {
  if (traffic == Traffic::tensor) return kTensor;
  if (traffic == Traffic::expert) return kExpert;
  if (traffic == Traffic::data) return kData;
  return traffic == Traffic::cache ? kCache : kPipeline;
}

bool is_connected(const fabric::Graph& graph) {
  std::uint32_t reached = 0;
  for (const bool backwards : {false, true}) {
    fabric::search_breadth_first(
        graph.vertices(), 0, 1,
        [&](std::uint32_t vertex) { return backwards ? graph.entering(vertex) : graph.leaving(vertex); },
        [&](std::uint32_t vertex, std::uint32_t, std::uint64_t) { reached += graph.is_gpu(vertex) ? 1 : 0; });
  }
  return reached == 2 * graph.gpus();
}

struct Load {
  std::vector<double> link_bytes;  ///< Empty if there is no such traffic.
  double latency_ns = 0;
};

void add_load(const Plan& plan, const Exchange& exchange, sim::Multipath& multipath, Load& load) {
  load.link_bytes.resize(multipath.fabric().links().size());
  const std::vector<std::uint32_t>& gpus = plan.jobs[exchange.job].gpus;
  const double bytes = exchange.bytes * exchange.repeats;
  double total = 0;
  double longest = 0;
  for (const auto [from, to] : exchange.transfers) {
    const sim::Route& route = multipath.route(gpus[from], gpus[to]);
    for (const auto [link, part] : route) load.link_bytes[link] += bytes * part;
    const double latency = sim::latency_ns(multipath.fabric(), route);
    total += latency;
    longest = std::max(longest, latency);
  }
  const double mean = total / static_cast<double>(exchange.transfers.size());
  load.latency_ns = std::max(load.latency_ns, exchange.repeats * (longest + mean * (exchange.steps - 1)));
}

double seconds_for(const fabric::Fabric& fabric, const Load& load, const Load& beside = {}) {
  double busiest = 0;
  for (std::size_t link = 0; link < load.link_bytes.size(); ++link) {
    const double bytes = load.link_bytes[link] + (beside.link_bytes.empty() ? 0 : beside.link_bytes[link]);
    if (bytes > 0) busiest = std::max(busiest, bytes / fabric.links()[link].gbytes_per_s);
  }
  return (busiest + std::max(load.latency_ns, beside.latency_ns)) * 1e-9;
}

double estimate(const PlannedJob& planned, const std::array<double, kPatterns>& seconds) {
  const auto& [job, sizes, gpus] = planned;
  const double busy = sizes.compute_seconds() + (job.tensor_parallel > 1 ? seconds[kTensor] : 0) +
                      (job.expert_parallel > 1 ? seconds[kExpert] : 0);
  const double passes = sizes.forward_passes;
  if (job.kind == Kind::inference) return std::max(busy + seconds[kCache] / passes, busy / passes + seconds[kCache]);
  // Plain 1F1B has a micro-batch for each stage in flight, and each such set waits for a round trip.
  const double stages = job.pipeline_parallel;
  const double trips = job.interleave > 1 ? job.interleave : std::ceil(passes / stages);
  const double waits = 2 * (stages - 1) * trips * seconds[kPipeline] / passes;
  return std::max(busy * (1 + (stages - 1) / passes) + waits, stages > 1 ? seconds[kPipeline] : 0) + seconds[kData];
}

using Loads = std::array<Load, kPatterns>;

void merge(const Load& part, Load& whole) {
  whole.link_bytes.resize(std::max(whole.link_bytes.size(), part.link_bytes.size()));
  for (std::size_t link = 0; link < part.link_bytes.size(); ++link) whole.link_bytes[link] += part.link_bytes[link];
  whole.latency_ns = std::max(whole.latency_ns, part.latency_ns);
}

std::vector<PatternTime> time_patterns(const fabric::Fabric& fabric, const Loads& loads) {
  const auto exists = [&](int pattern) { return !loads[pattern].link_bytes.empty(); };
  std::vector<PatternTime> times;
  for (int pattern = 0; pattern < kPatterns; ++pattern) {
    if (exists(pattern)) times.push_back({kPatternNames[pattern], seconds_for(fabric, loads[pattern])});
  }
  for (const auto& [pattern, name] : kMixesWithData) {
    if (exists(kData) && exists(pattern)) times.push_back({name, seconds_for(fabric, loads[kData], loads[pattern])});
  }
  return times;
}

}  // namespace

std::optional<Scores> score(const fabric::Fabric& fabric, const Plan& plan, const sim::RoutingOptions& routing) {
  check_gpus(plan, fabric.gpus().size());
  sim::Multipath multipath(fabric, routing);
  if (!is_connected(multipath.graph())) return std::nullopt;
  Scores scores{.all_gather_gbytes_per_s = all_gather_cut_bound(fabric, multipath.hosts()),
                .switch_loss = lose_each_switch(multipath.graph(), multipath.hosts())};
  Loads of_all;
  auto exchange = plan.exchanges.begin();
  for (std::uint32_t job = 0; job < plan.jobs.size(); ++job) {
    Loads own;
    for (; exchange != plan.exchanges.end() && exchange->job == job; ++exchange) {
      add_load(plan, *exchange, multipath, own[pattern_of(exchange->traffic)]);
    }
    std::array<double, kPatterns> seconds{};
    for (int pattern = 0; pattern < kPatterns; ++pattern) {
      seconds[pattern] = seconds_for(fabric, own[pattern]);
      merge(own[pattern], of_all[pattern]);
    }
    scores.estimated_seconds = std::max(scores.estimated_seconds, estimate(plan.jobs[job], seconds));
  }
  scores.patterns = time_patterns(fabric, of_all);
  return scores;
}

}  // namespace shunt::workload
