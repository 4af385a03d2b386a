// Latency is the sum over the steps of the slowest rank's time. The steps of a large call run as a pipeline, so its
// time per byte is that of the busiest NIC plus that of the busiest rank's memory work, over all steps together.
#include "schedule/cost.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <numeric>
#include <tuple>

#include "schedule/checks.hpp"
#include "schedule/incidence.hpp"
#include "schedule/layout.hpp"
#include "wire/program.hpp"

namespace shunt::schedule {
namespace {

constexpr std::uint64_t kNetworkStepNs = 25'000;
constexpr std::uint64_t kNetworkMessageNs = 2'000;
constexpr std::uint64_t kLocalStepNs = 500;
constexpr std::uint64_t kLocalMessageNs = 100;
constexpr std::uint64_t kPieceNs = 10;
/// 1.25 GB/s.
constexpr std::uint64_t kRailNsPerMebibyte = 838'861;
/// One pass over memory. A copy through shared memory takes two, which makes 8 GB/s, and reducing takes one more.
constexpr std::uint64_t kPassNsPerMebibyte = 65'536;
/// Streams that share a NIC collide and back off. Each doubling of the hosts that it talks to adds this part of its
/// time.
constexpr std::uint64_t kCrowdingDivisor = 8;
/// A symmetry makes hosts alike, so no further host is examined after this many messages.
constexpr std::size_t kMessageBudget = 1U << 16;

/// The transfers that an orbit's representative exchanges with one peer in one step and direction.
struct Message {
  std::uint32_t step;
  std::uint32_t peer;
  std::uint32_t rail;
  Role role;
  std::uint64_t pieces = 0;
  std::uint64_t weight = 0;  ///< In the unit of Layout::weight.
  std::uint64_t reduced_weight = 0;
};

/// One direction of one NIC.
struct Link {
  std::uint64_t weight = 0;
  std::vector<std::uint32_t> hosts;

  std::uint64_t crowded_weight() {
    std::ranges::sort(hosts);
    const std::size_t distinct = std::unique(hosts.begin(), hosts.end()) - hosts.begin();
    return distinct == 0 ? 0 : weight + weight * std::bit_width(distinct - 1) / kCrowdingDivisor;
  }
};

/// For sends and receives, and each rail.
using Links = std::array<std::array<Link, wire::kMaxRails>, 2>;

/// One rank's time in one step. Its sends and its receives overlap.
struct StepTime {
  std::uint64_t wait_ns = 0;
  std::array<std::uint64_t, 2> busy_ns{};

  [[nodiscard]] std::uint64_t total_ns() const { return wait_ns + std::ranges::max(busy_ns); }
};

class Estimator {
 public:
  Estimator(const Model& model, const Placement& placement)
      : model_(model),
        placement_(placement),
        host_count_(host_sizes(placement).size()),
        symmetry_(model.ranks, model.symmetry),
        layout_(model, symmetry_) {
    for (const std::vector<Part>& parts : parts_by_orbit(model, symmetry_)) messages_.push_back(messages_of(parts));
  }

  Cost run() {
    std::vector<std::vector<std::uint32_t>> hosts(host_count_);
    for (std::uint32_t position = 0; position < model_.ranks; ++position) hosts[host_at(position)].push_back(position);
    std::ranges::stable_sort(hosts, std::greater{}, [](const auto& positions) { return positions.size(); });
    for (const std::vector<std::uint32_t>& positions : hosts) {
      if (symmetry_.copies() > 1 && examined_ > kMessageBudget) break;
      examine_host(positions);
    }
    const Wide time = Wide{busiest_link_} * kRailNsPerMebibyte + Wide{busiest_rank_} * kPassNsPerMebibyte;
    return {std::accumulate(step_ns_.begin(), step_ns_.end(), std::uint64_t{0}),
            static_cast<std::uint64_t>((time + (Wide{1} << 31)) >> 32)};
  }

 private:
  [[nodiscard]] std::uint32_t host_at(std::uint32_t position) const {
    return placement_.host_of[rank_at(model_, position)];
  }

  /// Sorted by step.
  [[nodiscard]] std::vector<Message> messages_of(const std::vector<Part>& parts) const {
    std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::uint32_t, Role>, Message> grouped;
    for (const Part& part : parts) {
      if (part.role == Role::holds) continue;
      const Message empty{part.transfer->step, symmetry_.seen_from(part.position, other_end(part)),
                          part.transfer->rail % placement_.rails, part.role};
      const std::tuple key{empty.step, part.vt % wire::kMaxLanes, empty.peer, empty.rail, empty.role};
      Message& message = grouped.try_emplace(key, empty).first->second;
      const std::uint64_t weight = layout_.weight(part.vt, part.flow);
      ++message.pieces;
      message.weight += weight;
      if (part.transfer->reduce && part.role != Role::sends) message.reduced_weight += weight;
    }
    std::vector<Message> messages;
    messages.reserve(grouped.size());
    for (const auto& [key, message] : grouped) messages.push_back(message);
    return messages;
  }

  void examine_host(const std::vector<std::uint32_t>& positions) {
    Links links;
    for (const std::uint32_t position : positions) examine_rank(position, links);
    for (auto& rails : links) {
      for (Link& link : rails) busiest_link_ = std::max(busiest_link_, link.crowded_weight());
    }
  }

  void examine_rank(std::uint32_t position, Links& links) {
    const std::uint32_t orbit = symmetry_.orbit_of(position);
    const std::uint32_t copy = symmetry_.copy_between(symmetry_.representative(orbit), position);
    std::uint64_t passes = 0;
    std::uint32_t step = 0;
    StepTime time;
    for (const Message& message : messages_[orbit]) {
      if (std::exchange(step, message.step) != message.step) time = {};
      const std::size_t direction = message.role == Role::sends ? 0 : 1;
      const std::uint32_t host = host_at(symmetry_.shift(message.peer, copy));
      const bool remote = host != host_at(position);
      if (remote) {
        Link& link = links[direction][message.rail];
        link.weight += message.weight;
        if (link.hosts.empty() || link.hosts.back() != host) link.hosts.push_back(host);
      }
      passes += message.weight + message.reduced_weight;
      time.wait_ns = std::max(time.wait_ns, remote ? kNetworkStepNs : kLocalStepNs);
      time.busy_ns[direction] += (remote ? kNetworkMessageNs : kLocalMessageNs) + message.pieces * kPieceNs;
      if (step >= step_ns_.size()) step_ns_.resize(step + 1);
      step_ns_[step] = std::max(step_ns_[step], time.total_ns());
    }
    busiest_rank_ = std::max(busiest_rank_, passes);
    examined_ += messages_[orbit].size();
  }

  const Model& model_;
  const Placement& placement_;
  std::size_t host_count_;
  Symmetry symmetry_;
  Layout layout_;
  std::vector<std::vector<Message>> messages_;  ///< For each orbit.
  std::vector<std::uint64_t> step_ns_;
  std::uint64_t busiest_link_ = 0;
  std::uint64_t busiest_rank_ = 0;
  std::size_t examined_ = 0;
};

}  // namespace

Cost estimate_cost(const Model& model, const Placement& placement) {
  if (placement.host_of.size() != model.ranks) {
    refuse("schedule \"{}\" is for {} ranks, not {}", model.name, model.ranks, placement.host_of.size());
  }
  return Estimator(model, placement).run();
}

}  // namespace shunt::schedule
