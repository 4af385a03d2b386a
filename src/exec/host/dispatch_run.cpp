#include "exec/dispatch_run.hpp"

#include <algorithm>
#include <functional>

#include "exec/expert_call.hpp"
#include "wire/demand.hpp"

namespace shunt::exec {

using wire::Parcels;
using wire::Pick;

DispatchRun::DispatchRun(CallState& state, const Call& call, ParcelTraffic& traffic, Arena& arena)
    : operation_(*state.operation),
      gateways_(*call.gateways),
      parcels_(gateways_.parcels),
      routing_(operation_.exchange.routing.data(), parcels_, operation_.exchange.experts.capacity),
      traffic_(traffic),
      top_k_(operation_.exchange.experts.top_k),
      capacity_(operation_.exchange.experts.capacity),
      row_bytes_(row_bytes_of(operation_)),
      experts_per_rank_(operation_.exchange.experts.count / parcels_.ranks),
      arrivals_(parcels_.count()) {
  check_capacity(operation_, gateways_.rank);
  // The manifests come first, which keeps them aligned.
  const std::size_t manifests = std::size_t{parcels_.sources} + parcels_.ranks;
  next_free_ = arena.take(capacity_ * (manifests * top_k_ * sizeof(Pick) + (parcels_.sources - 1) * row_bytes_));
  routing_.head() = {seal_of(operation_.exchange.experts, gateways_.rank, parcels_.ranks), state.number};
  traffic_.start(state, call, state.number);
  read_choices();
  listen();
  send_to_gateways();
  for (int word = 0; word < wire::word::kDemandWords && parcels_.hosts > 1 && call.adapts; ++word) {
    state.context.raise(wire::word::kDemand + word,
                        wire::demand_word(&routing_.count(Parcels::to_host(0)), parcels_.hosts, word));
  }
}

DispatchRun::Arrival& DispatchRun::expect(std::uint32_t parcel) {
  const std::size_t room = capacity_ * top_k_ * sizeof(Pick);
  Pile& manifest = traffic_.add({Pile::State::unannounced, std::exchange(next_free_, next_free_ + room), room});
  return arrivals_[parcel] = {&manifest, &traffic_.add({})};
}

void DispatchRun::read_choices() {
  const ExpertArguments& exchange = operation_.exchange;
  const Arrival& own = expect(Parcels::kOwn);
  auto* picks = reinterpret_cast<Pick*>(own.manifest->bytes);
  for (std::size_t index = 0; index < operation_.count * top_k_; ++index) {
    const std::int64_t expert = exchange.choices[index];
    if (expert < -1 || expert >= exchange.experts.count)
      fail_as_no_expert(gateways_.rank, index / top_k_, expert, exchange.experts.count);
    picks[index] = {static_cast<std::uint32_t>(expert), exchange.weights != nullptr ? exchange.weights[index] : 0};
  }
  *own.manifest = Pile::full(picks, operation_.count * top_k_ * sizeof(Pick));
  *own.rows = Pile::full(operation_.input, operation_.count * row_bytes_);
  count(Parcels::kOwn);
}

void DispatchRun::listen() {
  const auto add = [](IncomingStream& stream, const Arrival& arrival) {
    stream.add_manifest(*arrival.manifest);
    stream.add(*arrival.rows);
  };
  for (std::uint32_t source = 0; source < parcels_.sources; ++source) {
    if (source != parcels_.own_source)
      add(traffic_.from(gateways_.sources[source]), expect(parcels_.from_source(source)));
  }
  std::vector<IncomingStream*> streams;
  streams.reserve(parcels_.neighbours);
  for (const std::uint32_t peer : gateways_.neighbours)
    streams.push_back(peer != gateways_.rank ? &traffic_.from(peer) : nullptr);
  for (std::uint32_t rank = 0; rank < parcels_.ranks; ++rank) {
    const Arrival& arrival = expect(gateways_.delivered[rank]);
    if (IncomingStream* stream = streams[gateways_.neighbour_of[gateways_.via[rank]]]) add(*stream, arrival);
  }
}

DispatchRun::Departure DispatchRun::select(std::uint32_t from, std::uint32_t to, const std::vector<std::uint32_t>& ways,
                                           std::uint32_t way) {
  const bool is_indirect = from == Parcels::to_host(parcels_.own_host);
  const Arrival& arrival = arrivals_[is_indirect ? Parcels::kOwn : from];
  const Departure departure{traffic_.add_parcel(top_k_ * sizeof(Pick)), traffic_.add_parcel(row_bytes_)};
  const auto leads_there = [&](const Pick& pick) {
    return pick.expert / experts_per_rank_ < ways.size() && ways[pick.expert / experts_per_rank_] == way;
  };
  std::uint32_t selected = 0;
  for (std::uint32_t index = 0; index < routing_.count(from); ++index) {
    const std::size_t token = is_indirect ? own_tokens_[index] : index;
    const std::span picks(reinterpret_cast<const Pick*>(arrival.manifest->bytes) + token * top_k_, top_k_);
    const bool goes = std::ranges::any_of(picks, leads_there);
    routing_.places(to)[index] = goes ? selected++ : wire::kNone;
    if (!goes) continue;
    departure.manifest.add_term({arrival.manifest, token * picks.size_bytes()});
    departure.manifest.end_row();
    departure.rows.add_term({arrival.rows, token * row_bytes_});
    departure.rows.end_row();
  }
  routing_.count(to) = selected;
  return departure;
}

void DispatchRun::send_to_gateways() {
  for (std::uint32_t host = 0; host < parcels_.hosts; ++host) {
    const Departure departure = select(Parcels::kOwn, Parcels::to_host(host), gateways_.host_of, host);
    if (host == parcels_.own_host) continue;
    OutgoingStream& stream = traffic_.to(gateways_.on_host[host]);
    stream.add_manifest(departure.manifest);
    stream.add(departure.rows);
  }
  traffic_.release();
  for (std::uint32_t token = 0; token < operation_.count; ++token) {
    if (routing_.places(Parcels::to_host(parcels_.own_host))[token] != wire::kNone) own_tokens_.push_back(token);
  }
}

std::uint32_t DispatchRun::count(std::uint32_t parcel) {
  return routing_.count(parcel) = arrivals_[parcel].manifest->size / (top_k_ * sizeof(Pick));
}

bool DispatchRun::has_manifest(std::uint32_t parcel) const { return arrivals_[parcel].manifest->is_complete(); }

bool DispatchRun::advance() {
  if (has_delivered_) return false;
  if (has_forwarded_) {
    has_delivered_ = std::ranges::all_of(gateways_.delivered, std::bind_front(&DispatchRun::has_manifest, this));
    if (has_delivered_) deliver();
    return has_delivered_;
  }
  bool moved = false;
  bool has_all = true;
  for (std::uint32_t source = 0; source < parcels_.sources; ++source) {
    const std::uint32_t parcel = parcels_.from_source(source);
    if (source == parcels_.own_source || arrivals_[parcel].rows->state != Pile::State::unplaced) continue;
    has_all &= has_manifest(parcel);
    if (!has_manifest(parcel)) continue;
    const std::size_t size = count(parcel) * row_bytes_;
    *arrivals_[parcel].rows = Pile::empty(std::exchange(next_free_, next_free_ + size), size);
    moved = true;
  }
  if (has_all) forward();
  return moved || has_all;
}

void DispatchRun::forward() {
  for (std::uint32_t neighbour = 0; neighbour < parcels_.neighbours; ++neighbour) {
    const std::uint32_t peer = gateways_.neighbours[neighbour];
    OutgoingStream* stream = peer != gateways_.rank ? &traffic_.to(peer) : nullptr;
    for (std::uint32_t source = 0; source < parcels_.sources; ++source) {
      const std::uint32_t parcel = parcels_.to_neighbour(source, neighbour);
      const Departure departure = select(parcels_.from_source(source), parcel, gateways_.neighbour_of, neighbour);
      stream != nullptr ? stream->add_manifest(departure.manifest)
                        : traffic_.move(departure.manifest, *arrivals_[parcel].manifest);
      stream != nullptr ? stream->add(departure.rows) : traffic_.move(departure.rows, *arrivals_[parcel].rows);
    }
  }
  traffic_.release();
  has_forwarded_ = true;
}

void DispatchRun::deliver() {
  std::size_t first_token = 0;
  for (std::uint32_t rank = 0; rank < parcels_.ranks; ++rank) {
    const Arrival& arrival = arrivals_[gateways_.delivered[rank]];
    const std::uint32_t tokens = count(gateways_.delivered[rank]);
    *arrival.rows =
        Pile::empty(static_cast<std::byte*>(operation_.output) + first_token * row_bytes_, tokens * row_bytes_);
    describe(*arrival.manifest, first_token);
    operation_.exchange.received_counts[rank] = tokens;
    first_token += tokens;
  }
}

void DispatchRun::describe(const Pile& manifest, std::size_t first_token) const {
  const ExpertArguments& exchange = operation_.exchange;
  const std::span picks(reinterpret_cast<const Pick*>(manifest.bytes),
                        manifest.size / (top_k_ * sizeof(Pick)) * top_k_);
  for (std::size_t index = first_token * top_k_; const Pick& pick : picks) {
    const bool is_here = pick.expert / experts_per_rank_ == gateways_.rank;
    exchange.received_choices[index] = is_here ? std::int64_t{pick.expert % experts_per_rank_} : -1;
    if (exchange.received_weights != nullptr) exchange.received_weights[index] = is_here ? pick.weight : 0;
    ++index;
  }
}

}  // namespace shunt::exec
