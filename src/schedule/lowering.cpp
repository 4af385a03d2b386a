#include "schedule/lowering.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/fail.hpp"
#include "schedule/collective.hpp"
#include "schedule/lane_work.hpp"

namespace shunt::schedule {
namespace {

template <typename Element>
wire::Range append(std::vector<Element>& all, const std::vector<Element>& more) {
  const wire::Range range{static_cast<std::uint32_t>(all.size()), static_cast<std::uint32_t>(more.size())};
  all.insert(all.end(), more.begin(), more.end());
  return range;
}

void check_rank(const Model& model, std::uint32_t rank, std::string_view role) {
  if (rank < model.ranks) return;
  refuse("schedule \"{}\" is for {} ranks and has no {} {}", model.name, model.ranks, role, rank);
}

}  // namespace

/// Appends one lane to a program.
class Lowering::LaneBuilder {
 public:
  LaneBuilder(const Lowering& lowering, std::uint32_t position, std::uint32_t lane, Program& program)
      : lowering_(lowering), position_(position), lane_(lane), program_(program) {}

  void add(const Part& part) {
    const std::uint32_t copy = lowering_.symmetry_.copy_between(part.position, position_);
    const std::uint32_t piece = piece_for(part, copy);
    if (part.role == Role::holds) return;
    const std::vector<std::uint32_t>& steps = lowering_.steps_[lane_];
    const std::uint32_t step = std::ranges::lower_bound(steps, part.transfer->step) - steps.begin();
    const std::uint32_t route =
        part.role == Role::works ? wire::kNone : route_to(rank_in(copy, other_end(part)), part.transfer->rail);
    (part.role == Role::sends ? work_.sends : work_.receives).push_back({part.transfer, step, piece, route});
  }

  void finish(std::vector<PieceOrigin>* origins, std::vector<const Transfer*>* sent) {
    order_messages(work_, program_.routes);
    const LaneCode code = assign_places(work_);
    program_.lanes.push_back({.sends = append(program_.instructions, code.sends),
                              .receives = append(program_.instructions, code.receives),
                              .pieces = append(program_.pieces, pieces_),
                              .scratch = append(program_.scratch, code.scratch),
                              .largest_piece = lowering_.layout_.largest_piece(lane_),
                              .flow_count = lowering_.most_pieces_[lane_],
                              .most_part = lowering_.model_.part_bytes});
    if (origins != nullptr) append(*origins, origins_);
    if (sent == nullptr) return;
    for (const Action& send : work_.sends) sent->push_back(send.transfer);
    sent->resize(program_.instructions.size());
  }

 private:
  [[nodiscard]] std::uint32_t rank_in(std::uint32_t copy, std::uint32_t position) const {
    return lowering_.ranks_[lowering_.symmetry_.shift(position, copy)];
  }

  std::uint32_t piece_for(const Part& part, std::uint32_t copy) {
    const std::uint64_t key = std::uint64_t{part.vt} << 48 | std::uint64_t{part.flow} << 24 | copy;
    const auto [entry, is_new] = piece_indices_.try_emplace(key, pieces_.size());
    if (!is_new) return entry->second;
    const Collective collective = lowering_.model_.collective;
    const Flow& flow = lowering_.model_.vts[part.vt].flows[part.flow];
    const Layout::Span span = lowering_.layout_.span(part.vt, part.flow, copy);
    pieces_.push_back({span.begin, span.end, keyed_by_destination(collective) ? rank_in(copy, flow.destination) : 0,
                       keyed_by_source(collective) ? rank_in(copy, flow.source) : 0});
    work_.pieces.push_back({has_input(collective, flow, part.position), has_output(collective, flow, part.position)});
    origins_.push_back({part.vt, part.flow, part.position});
    return entry->second;
  }

  std::uint32_t route_to(std::uint32_t peer, std::uint32_t rail) {
    const auto [entry, is_new] = route_indices_.try_emplace(peer * wire::kMaxRails + rail, program_.routes.size());
    if (is_new) program_.routes.push_back({peer, static_cast<std::uint16_t>(rail), static_cast<std::uint16_t>(lane_)});
    return entry->second;
  }

  const Lowering& lowering_;
  std::uint32_t position_;
  std::uint32_t lane_;
  Program& program_;
  LaneWork work_;
  std::vector<wire::Piece> pieces_;
  std::vector<PieceOrigin> origins_;
  std::unordered_map<std::uint64_t, std::uint32_t> piece_indices_;
  std::unordered_map<std::uint32_t, std::uint32_t> route_indices_;
};

Lowering::Lowering(const Model& model, std::uint32_t root)
    : model_(model),
      symmetry_(model.ranks, model.symmetry),
      layout_(model, symmetry_),
      parts_(parts_by_orbit(model, symmetry_)),
      ranks_(model.ranks),
      positions_(model.ranks),
      most_pieces_(most_pieces(model, parts_)) {
  for (std::uint32_t position = 0; position < model.ranks; ++position) ranks_[position] = rank_at(model, position);
  if (is_rooted(model.collective)) {
    check_rank(model, root, "root");
    std::rotate(ranks_.begin(), std::ranges::find(ranks_, root), ranks_.end());
  }
  for (std::uint32_t position = 0; position < model.ranks; ++position) positions_[ranks_[position]] = position;
  number_steps();
}

void Lowering::number_steps() {
  steps_.resize(lane_shares(model_).size());
  for (std::size_t vt = 0; vt < model_.vts.size(); ++vt) {
    std::vector<std::uint32_t>& steps = steps_[vt % wire::kMaxLanes];
    for (const Flow& flow : model_.vts[vt].flows) {
      for (const Transfer& transfer : flow.transfers) {
        if (steps.empty() || steps.back() != transfer.step) steps.push_back(transfer.step);
      }
    }
  }
  for (std::vector<std::uint32_t>& steps : steps_) {
    std::ranges::sort(steps);
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  }
}

Program Lowering::program_at(std::uint32_t position, std::vector<PieceOrigin>* origins,
                             std::vector<const Transfer*>* sent) const {
  Program program;
  for (std::uint32_t lane = 0; lane < steps_.size(); ++lane) {
    LaneBuilder builder(*this, position, lane, program);
    for (const Part& part : parts_[symmetry_.orbit_of(position)]) {
      if (part.vt % wire::kMaxLanes == lane) builder.add(part);
    }
    builder.finish(origins, sent);
  }
  return program;
}

Program lower(const Model& model, std::uint32_t rank, std::uint32_t root) {
  check_rank(model, rank, "rank");
  const Lowering lowering(model, root);
  return lowering.program_at(lowering.position_of(rank));
}

}  // namespace shunt::schedule
