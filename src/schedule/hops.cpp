#include "schedule/hops.hpp"

#include <algorithm>
#include <numeric>

#include "schedule/loads.hpp"
#include "schedule/lower.hpp"

namespace shunt::schedule {
namespace {

/// For each node, the time for a byte on each of its links and on those of the switches beside it, summed.
std::vector<double> slowness_near(const fabric::Fabric& fabric) {
  std::vector<double> own(fabric.nodes().size());
  for (const fabric::Link& link : fabric.links()) {
    const double time = 1 / std::max(link.gbytes_per_s, fabric::kSlowestRate);
    own[link.from] += time;
    own[link.to] += time;
  }
  std::vector<double> near = own;
  for (const fabric::Link& link : fabric.links()) {
    if (fabric.nodes()[link.to].kind != fabric::Kind::gpu) near[link.from] += own[link.to];
  }
  return near;
}

}  // namespace

Hops::Hops(const Model& model, const fabric::Fabric& fabric, const Routing& routing, const Layout& layout,
           std::optional<std::uint32_t> only_lane, std::size_t budget)
    : model_(model), symmetry_(routing.symmetry()), layout_(layout), task_(task_of(model)), block_sizes_(task_) {
  list_transfers(only_lane);
  choose_hosts(fabric, routing, budget);
  first_copies_ = std::clamp<std::size_t>(budget / (written_.size() + 1), 1, symmetry_.copies());
}

void Hops::list_transfers(std::optional<std::uint32_t> only_lane) {
  const std::vector<std::uint64_t> shares = lane_shares(model_);
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  const double running = only_lane ? static_cast<double>(shares[*only_lane]) : total;
  for (const std::uint64_t share : shares) lane_parts_.push_back(static_cast<double>(share) / running);
  std::uint32_t flow_number = 0;
  for (std::uint32_t vt = 0; vt < model_.vts.size(); ++vt) {
    if (only_lane && vt % wire::kMaxLanes != *only_lane) continue;
    for (std::uint32_t flow = 0; flow < model_.vts[vt].flows.size(); ++flow, ++flow_number) {
      const double blocks = static_cast<double>(layout_.weight(vt, flow)) * 0x1p-32 * (total / running);
      for (const Transfer& transfer : model_.vts[vt].flows[flow].transfers) {
        if (transfer.from != transfer.to) written_.push_back({&transfer, vt, flow, flow_number, blocks});
      }
    }
  }
  std::ranges::stable_sort(written_, {}, [](const Written& written) { return written.transfer->step; });
  for (std::size_t index = 0; index < written_.size(); ++index) {
    if (index == 0 || written_[index - 1].transfer->step != written_[index].transfer->step) {
      step_starts_.push_back(index);
    }
  }
  step_starts_.push_back(written_.size());
}

void Hops::choose_hosts(const fabric::Fabric& fabric, const Routing& routing, std::size_t budget) {
  struct Host {
    double slowness = 0;
    std::vector<std::uint32_t> positions;
  };
  const std::vector<std::uint32_t> host_of = fabric::number_hosts(fabric);
  const std::vector<double> slowness = slowness_near(fabric);
  std::vector<Host> hosts(std::ranges::max(host_of) + 1);
  for (std::uint32_t position = 0; position < model_.ranks; ++position) {
    const std::uint32_t gpu = routing.gpu_of(rank_at(model_, position));
    hosts_.push_back(host_of[gpu]);
    hosts[host_of[gpu]].slowness += slowness[fabric.gpus()[gpu]];
    hosts[host_of[gpu]].positions.push_back(position);
  }
  std::ranges::stable_sort(hosts, std::greater{}, &Host::slowness);

  std::vector<std::size_t> sends(symmetry_.orbits());
  for (const Written& written : written_) ++sends[symmetry_.orbit_of(written.transfer->from)];
  examined_.resize(symmetry_.orbits());
  is_examined_.resize(model_.ranks);
  std::size_t spent = 0;
  for (const Host& host : hosts) {
    if (symmetry_.copies() > 1 && spent > budget) break;
    for (const std::uint32_t position : host.positions) {
      examined_[symmetry_.orbit_of(position)].push_back(position);
      is_examined_[position] = true;
      spent += sends[symmetry_.orbit_of(position)];
    }
  }
  examines_all_ = std::count(is_examined_.begin(), is_examined_.end(), false) == 0;
}

std::span<const Hops::Written> Hops::written_in(std::size_t step) const {
  return std::span(written_).subspan(step_starts_[step], step_starts_[step + 1] - step_starts_[step]);
}

double Hops::weigh(const Written& written, std::uint32_t copy) const {
  const Flow& flow = model_.vts[written.vt].flows[written.flow];
  if (!flow.copy_shares.empty()) {
    const Layout::Span span = layout_.span(written.vt, written.flow, copy);
    return lane_parts_[written.vt % wire::kMaxLanes] * (span.end - span.begin) / wire::kWhole;
  }
  if (task_.demand.empty()) return written.blocks;
  const double bytes = block_sizes_.bytes(rank_at(model_, symmetry_.shift(flow.source, copy)),
                                          rank_at(model_, symmetry_.shift(flow.destination, copy)));
  return written.blocks * bytes * model_.ranks / task_.bytes;
}

void Hops::of_examined_hosts(std::size_t step, std::vector<Hop>& hops) const {
  hops.clear();
  for (const Written& written : written_in(step)) {
    const Transfer& transfer = *written.transfer;
    const std::uint32_t lane = written.vt % wire::kMaxLanes;
    for (const std::uint32_t sender : examined_[symmetry_.orbit_of(transfer.from)]) {
      const std::uint32_t copy = symmetry_.copy_between(transfer.from, sender);
      hops.push_back({&transfer, written.flow_number, copy, lane, sender, symmetry_.shift(transfer.to, copy),
                      weigh(written, copy)});
    }
    if (examines_all_) continue;
    for (const std::uint32_t receiver : examined_[symmetry_.orbit_of(transfer.to)]) {
      const std::uint32_t copy = symmetry_.copy_between(transfer.to, receiver);
      const std::uint32_t sender = symmetry_.shift(transfer.from, copy);
      if (is_examined_[sender]) continue;
      hops.push_back({&transfer, written.flow_number, copy, lane, sender, receiver, weigh(written, copy),
                      fabric::Router::Anchor::receiver});
    }
  }
}

void Hops::of_first_copies(std::size_t step, std::vector<Hop>& hops) const {
  hops.clear();
  for (const Written& written : written_in(step)) {
    for (std::uint32_t copy = 0; copy < first_copies_; ++copy) {
      hops.push_back({written.transfer, written.flow_number, copy, written.vt % wire::kMaxLanes,
                      symmetry_.shift(written.transfer->from, copy), symmetry_.shift(written.transfer->to, copy)});
    }
  }
}

}  // namespace shunt::schedule
