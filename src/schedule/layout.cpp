#include "schedule/layout.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "schedule/collective.hpp"
#include "schedule/lower.hpp"
#include "wire/program.hpp"

namespace shunt::schedule {
namespace {

/// The point `part / total` of the way through `span`. Neighbours round alike, so that pieces tile exactly.
std::uint32_t point_in(Layout::Span span, Wide part, Wide total) {
  return span.begin + static_cast<std::uint32_t>(part * (span.end - span.begin) / total);
}

}  // namespace

std::vector<std::uint64_t> lane_shares(const Model& model) {
  std::vector<std::uint64_t> shares(std::min<std::size_t>(model.vts.size(), wire::kMaxLanes));
  for (std::size_t vt = 0; vt < model.vts.size(); ++vt) shares[vt % wire::kMaxLanes] += model.vts[vt].share;
  return shares;
}

std::uint32_t block_key(const Model& model, const Symmetry& symmetry, const Flow& flow) {
  if (!keyed_by_source(model.collective)) return symmetry.seen_from(flow.destination, flow.destination);
  const std::uint32_t destination =
      keyed_by_destination(model.collective) ? symmetry.seen_from(flow.source, flow.destination) : 0;
  return symmetry.seen_from(flow.source, flow.source) * model.ranks + destination;
}

std::uint64_t block_share(const Model& model, const Symmetry& symmetry, const Flow& flow) {
  if (model.collective != Collective::all_reduce) return flow.share;
  if (flow.copy_shares.empty()) return std::uint64_t{flow.share} * symmetry.copies();
  return std::accumulate(flow.copy_shares.begin(), flow.copy_shares.end(), std::uint64_t{0});
}

Layout::Layout(const Model& model, const Symmetry& symmetry) : model_(model), copies_(symmetry.copies()) {
  constexpr Span kLane{0, wire::kWhole};
  const std::vector<std::uint64_t> totals = lane_shares(model);
  std::vector<std::uint64_t> taken(totals.size());
  largest_piece_.resize(totals.size());
  for (std::uint32_t index = 0; index < model.vts.size(); ++index) {
    const VirtualTopology& vt = model.vts[index];
    const std::uint32_t lane = index % wire::kMaxLanes;
    const std::uint32_t begin = point_in(kLane, taken[lane], totals[lane]);
    taken[lane] += vt.share;
    total_share_ += vt.share;
    vts_.push_back({{begin, point_in(kLane, taken[lane], totals[lane])}, share_blocks(vt, symmetry)});
    largest_piece_[lane] = std::max(largest_piece_[lane], largest_of(index));
  }
}

std::vector<Layout::FlowShares> Layout::share_blocks(const VirtualTopology& vt, const Symmetry& symmetry) const {
  std::unordered_map<std::uint32_t, Wide> totals;
  std::vector<FlowShares> flows(vt.flows.size());
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const Flow& flow = vt.flows[index];
    Wide& total = totals[block_key(model_, symmetry, flow)];
    flows[index].before = total;
    total += block_share(model_, symmetry, flow);
    if (flow.copy_shares.empty()) continue;
    std::vector<std::uint64_t>& sums = flows[index].copies_before;
    sums.push_back(0);
    for (const std::uint32_t share : flow.copy_shares) sums.push_back(sums.back() + share);
  }
  for (std::size_t index = 0; index < flows.size(); ++index) {
    flows[index].total = totals[block_key(model_, symmetry, vt.flows[index])];
  }
  return flows;
}

std::uint32_t Layout::largest_of(std::uint32_t vt) const {
  const VtShares& shares = vts_[vt];
  Wide largest = 0;
  for (std::size_t index = 0; index < shares.flows.size(); ++index) {
    const Flow& flow = model_.vts[vt].flows[index];
    const Wide share = flow.copy_shares.empty() ? flow.share : std::ranges::max(flow.copy_shares);
    const Wide total = shares.flows[index].total;
    largest = std::max(largest, (share * (shares.span.end - shares.span.begin) + total - 1) / total);
  }
  return static_cast<std::uint32_t>(largest);
}

Layout::Span Layout::span(std::uint32_t vt, std::uint32_t flow, std::uint32_t copy) const {
  const FlowShares& shares = vts_[vt].flows[flow];
  const Wide share = model_.vts[vt].flows[flow].share;
  // Only in all_reduce do a flow's copies carry the same block.
  const std::uint32_t earlier = model_.collective == Collective::all_reduce ? copy : 0;
  const auto boundary = [&](std::uint32_t copies) {
    const Wide taken = shares.copies_before.empty() ? share * copies : shares.copies_before[copies];
    return point_in(vts_[vt].span, shares.before + taken, shares.total);
  };
  return {boundary(earlier), boundary(earlier + 1)};
}

std::uint64_t Layout::weight(std::uint32_t vt, std::uint32_t flow) const {
  const FlowShares& shares = vts_[vt].flows[flow];
  const Wide of_vt = shares.copies_before.empty() ? (Wide{model_.vts[vt].flows[flow].share} << 32) / shares.total
                                                  : (Wide{shares.copies_before.back()} << 32) / shares.total / copies_;
  return static_cast<std::uint64_t>(of_vt * model_.vts[vt].share / total_share_);
}

}  // namespace shunt::schedule
