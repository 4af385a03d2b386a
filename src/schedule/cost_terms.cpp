// Each step's hops are routed, grouped into messages and timed as if the step ran alone. A rank's clock is then the
// longest chain of messages that leads to it. Steps are not barriers, so that can be far less than the sum of their
// slowest messages: a ring over hosts of eight ranks has a slow message in every step, but in only an eighth of a
// chain.
#include "schedule/cost_terms.hpp"

#include <array>
#include <bit>
#include <memory_resource>
#include <unordered_map>

#include "schedule/lower.hpp"
#include "shunt/error.hpp"

namespace shunt::schedule {
namespace {

/// Streams that share a NIC collide and back off. Each doubling of the hosts that it talks to adds this part of its
/// time.
constexpr double kCrowding = 0.125;
/// A copy over a rank's fastest link stands for two passes over memory, and reducing takes one more.
constexpr double kReducing = 0.5;

/// A time by each of the three measures of a chain in Cost::Terms.
struct Times {
  double start_ns = 0;
  double chain_ns = 0;
  double ns_per_byte = 0;

  Times operator+(const Times& other) const {
    return {start_ns + other.start_ns, chain_ns + other.chain_ns, ns_per_byte + other.ns_per_byte};
  }
  void raise_to(const Times& other) {
    *this = {std::max(start_ns, other.start_ns), std::max(chain_ns, other.chain_ns),
             std::max(ns_per_byte, other.ns_per_byte)};
  }
};

struct Message {
  std::uint32_t lane;
  std::uint32_t from;
  std::uint32_t to;
  std::uint32_t pieces = 0;
  bool passes_on = false;  ///< Holds something that the sender received in the step before.
  double latency_ns = 0;
  Times times;
};

struct LinkLoad {
  double in_step = 0;  ///< In blocks.
  double total = 0;
  std::vector<std::uint64_t> host_pairs;  ///< Of a NIC, with repeats.
};

/// One lane of one rank.
struct LaneClock {
  Times reached;  ///< When it has received the last step's messages, and those of the step before that.
  Times settled;
  double sending_ns = 0;  ///< When it last started a message, counted from the start of this step.
  double receiving_ns = 0;
  bool has_sent = false;
};

class Estimator {
 public:
  Estimator(const Model& model, const fabric::Fabric& fabric, Routing& routing, const Hops& hops)
      : model_(model),
        fabric_(fabric),
        routing_(routing),
        source_(hops),
        loads_(fabric.links().size()),
        clocks_(lane_shares(model).size() * model.ranks),
        reduced_(fabric.gpus().size()) {}

  Cost::Terms run() {
    for (std::size_t step = 0; step < source_.steps(); ++step) {
      source_.of_examined_hosts(step, hops_);
      form_messages();
      if (!route_messages()) return {.start_ns = static_cast<double>(Cost::kNever)};
      time_bytes();
      time_starts();
      if (!source_.examines_all()) follow_first_copies(step);
      advance_clocks();
    }
    Times longest;
    for (const LaneClock& clock : clocks_) longest.raise_to(clock.reached);
    terms_.start_ns = longest.start_ns;
    terms_.chain_ns = longest.chain_ns;
    terms_.chain_ns_per_byte = longest.ns_per_byte;
    // A lane sends in order, so a later step waits out the whole lag behind an earlier one. The first two steps need
    // not, since their sends only queue.
    const auto steps = static_cast<double>(source_.steps());
    if (sends_in_two_steps_) terms_.fill_rounds = 1 + (routing_.pace().lag - 1) * (steps - 2) / steps;
    find_busiest_link();
    terms_.caution_ns_per_byte += reducing_ns_per_byte();
    return terms_;
  }

 private:
  struct Leg {
    std::uint32_t message;
    Hop hop;
  };
  struct Crossing {
    std::uint32_t message;
    std::uint32_t link;
  };

  LaneClock& clock_of(std::uint32_t lane, std::uint32_t position) { return clocks_[lane * model_.ranks + position]; }
  [[nodiscard]] int is_remote(std::uint32_t from, std::uint32_t to) const {
    return source_.host_at(from) != source_.host_at(to) ? 1 : 0;
  }

  /// Returns whether the sender got the hop's flow in the step before.
  bool note_arrival(const Hop& hop) {
    const std::uint64_t flow = (std::uint64_t{hop.flow} * model_.ranks + hop.copy) * model_.ranks;
    arrivals_.push_back(flow + hop.to);
    return std::ranges::binary_search(earlier_arrivals_, flow + hop.from);
  }

  /// Without a certificate all hops of a message share a route, so only its first is kept, with all of the weight.
  void form_messages() {
    messages_.clear();
    legs_.clear();
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<std::uint64_t, std::uint32_t> indices(&memory);
    for (const Hop& hop : hops_) {
      const std::uint64_t ends = std::uint64_t{hop.from} * model_.ranks + hop.to;
      const std::uint64_t key = (ends * wire::kMaxLanes + hop.lane) * wire::kMaxRails + hop.transfer->rail;
      const auto [entry, is_new] = indices.try_emplace(key, messages_.size());
      if (is_new) messages_.push_back({hop.lane, hop.from, hop.to});
      ++messages_[entry->second].pieces;
      messages_[entry->second].passes_on |= note_arrival(hop);
      if (is_new || routing_.follows_certificate()) {
        legs_.push_back({entry->second, hop});
      } else {
        legs_[entry->second].hop.blocks += hop.blocks;
      }
      if (hop.transfer->reduce) reduced_[routing_.gpu_of(rank_at(model_, hop.to))] += hop.blocks;
    }
  }

  /// False if a hop has no live route.
  bool route_messages() {
    crossings_.clear();
    return std::ranges::all_of(legs_, [this](const Leg& leg) { return route(leg.hop, leg.message); });
  }

  bool route(const Hop& hop, std::uint32_t message) {
    std::span<const std::uint32_t> links;
    try {
      links = routing_.links(*hop.transfer, hop.copy, hop.anchor);
    } catch (const Error&) {
      return false;
    }
    const std::uint64_t hosts = std::uint64_t{source_.host_at(hop.from)} << 32 | source_.host_at(hop.to);
    double latency_us = 0;
    for (const std::uint32_t index : links) {
      const fabric::Link& link = fabric_.links()[index];
      if (link.gbytes_per_s == 0) return false;
      latency_us += link.latency_us;
      LinkLoad& load = loads_[index];
      load.in_step += hop.blocks;
      load.total += hop.blocks;
      if (link.rail && (load.host_pairs.empty() || load.host_pairs.back() != hosts)) load.host_pairs.push_back(hosts);
      crossings_.push_back({message, index});
    }
    messages_[message].latency_ns = std::max(messages_[message].latency_ns, latency_us * 1000);
    return true;
  }

  void time_bytes() {
    for (const auto& [message, link] : crossings_) {
      double& time = messages_[message].times.ns_per_byte;
      time = std::max(time, loads_[link].in_step / fabric_.links()[link].gbytes_per_s);
      terms_.step_ns_per_byte = std::max(terms_.step_ns_per_byte, time);
    }
    for (const Crossing& crossing : crossings_) loads_[crossing.link].in_step = 0;
  }

  void time_starts() {
    for (Message& message : messages_) {
      const double start = start_up_ns(message.latency_ns, message.pieces);
      const double sent = clock_of(message.lane, message.from).sending_ns += start;
      double& received = clock_of(message.lane, message.to).receiving_ns;
      message.times.start_ns = received = std::max(sent + message.latency_ns, received + start);
      message.times.chain_ns = message.latency_ns + start;
      sends_in_two_steps_ = sends_in_two_steps_ || clock_of(message.lane, message.from).has_sent;
      terms_.message_ns = std::max(terms_.message_ns, message.times.chain_ns);
    }
    for (const Message& message : messages_) {
      clock_of(message.lane, message.from).sending_ns = clock_of(message.lane, message.to).receiving_ns = 0;
      clock_of(message.lane, message.from).has_sent = true;
    }
  }

  /// Chains leave the examined hosts. Elsewhere a hop takes as long as the slowest of its kind does there.
  void follow_first_copies(std::size_t step) {
    std::array<std::optional<Times>, 2> slowest;
    for (const Message& message : messages_) {
      std::optional<Times>& times = slowest[is_remote(message.from, message.to)];
      (times ? *times : times.emplace()).raise_to(message.times);
    }
    source_.of_first_copies(step, hops_);
    for (const Hop& hop : hops_) {
      const int kind = is_remote(hop.from, hop.to);
      const Times times = slowest[kind].value_or(slowest[1 - kind].value_or(Times{}));
      messages_.push_back(
          {.lane = hop.lane, .from = hop.from, .to = hop.to, .passes_on = note_arrival(hop), .times = times});
    }
  }

  /// A send waits for the step before only if it needs that step's data, but a lane's pacing makes it wait for all
  /// earlier ones.
  void advance_clocks() {
    for (Message& message : messages_) {
      const LaneClock& sender = clock_of(message.lane, message.from);
      message.times = message.times + (message.passes_on ? sender.reached : sender.settled);
    }
    for (LaneClock* clock : receivers_) clock->settled = clock->reached;
    receivers_.clear();
    for (const Message& message : messages_) {
      receivers_.emplace_back(&clock_of(message.lane, message.to))->reached.raise_to(message.times);
    }
    std::ranges::sort(arrivals_);
    earlier_arrivals_.swap(arrivals_);
    arrivals_.clear();
  }

  void find_busiest_link() {
    double crowded = 0;
    for (std::size_t link = 0; link < loads_.size(); ++link) {
      if (loads_[link].total == 0) continue;
      std::vector<std::uint64_t>& pairs = loads_[link].host_pairs;
      std::ranges::sort(pairs);
      const std::size_t peers = std::max<std::size_t>(std::unique(pairs.begin(), pairs.end()) - pairs.begin(), 1);
      const double time = loads_[link].total / fabric_.links()[link].gbytes_per_s;
      terms_.link_ns_per_byte = std::max(terms_.link_ns_per_byte, time);
      crowded = std::max(crowded, time * (1 + kCrowding * static_cast<double>(std::bit_width(peers - 1))));
    }
    terms_.caution_ns_per_byte = crowded - terms_.link_ns_per_byte;
  }

  [[nodiscard]] double reducing_ns_per_byte() const {
    std::vector<double> fastest(fabric_.nodes().size(), fabric::kSlowestRate);
    for (const fabric::Link& link : fabric_.links()) fastest[link.to] = std::max(fastest[link.to], link.gbytes_per_s);
    double longest = 0;
    for (std::size_t gpu = 0; gpu < reduced_.size(); ++gpu) {
      longest = std::max(longest, kReducing * reduced_[gpu] / fastest[fabric_.gpus()[gpu]]);
    }
    return longest;
  }

  const Model& model_;
  const fabric::Fabric& fabric_;
  Routing& routing_;
  const Hops& source_;
  std::vector<LinkLoad> loads_;
  std::vector<LaneClock> clocks_;
  std::vector<double> reduced_;  ///< The blocks that each GPU reduces.
  bool sends_in_two_steps_ = false;
  Cost::Terms terms_;

  /// Of the step in hand.
  std::vector<Hop> hops_;
  std::vector<Message> messages_;
  std::vector<Leg> legs_;
  std::vector<Crossing> crossings_;
  std::vector<std::uint64_t> arrivals_;  ///< Keys of a flow, its copy and a position.

  /// Of the step before.
  std::vector<std::uint64_t> earlier_arrivals_;
  std::vector<LaneClock*> receivers_;
};

}  // namespace

Cost::Terms estimate_terms(const Model& model, const fabric::Fabric& fabric, Routing& routing, const Hops& hops) {
  return Estimator(model, fabric, routing, hops).run();
}

}  // namespace shunt::schedule
