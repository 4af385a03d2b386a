#include "schedule/check_programs.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "base/hash.hpp"
#include "schedule/checks.hpp"
#include "schedule/collective.hpp"
#include "schedule/limits.hpp"
#include "schedule/lowering.hpp"

namespace shunt::schedule {
namespace {

/// A symmetric schedule that expands to more flows and transfers than this is checked by its representatives.
constexpr std::uint64_t kMostExpanded = 1U << 16;

/// The later trials have more rounds than scratch of span 1 has copies, so that rounds take turns on it.
constexpr std::array<Trial, 3> kTrials{{{1, 1, false}, {3, 1, true}, {4, 2, false}}};

class Claims {
 public:
  Claims(Collective collective, std::uint32_t ranks) : collective_(collective) {
    for (std::uint32_t position = 0; position < ranks; ++position) all_terms_ += term(position);
  }

  [[nodiscard]] Claim of(std::uint64_t name, const Flow& ends, std::uint32_t position) const {
    Claim claim{name | 1};
    if (has_input(collective_, ends, position)) claim.input = claim.name * term(position);
    if (has_output(collective_, ends, position)) {
      claim.output = claim.name * (reduces(collective_) ? all_terms_ : term(ends.source));
    }
    return claim;
  }

 private:
  static std::uint64_t term(std::uint32_t position) { return hash_combine(0, position); }

  Collective collective_;
  std::uint64_t all_terms_ = 0;
};

/// The ranks at which a piece's block starts and ends.
Flow ends_of(Collective collective, std::uint32_t root, const wire::Piece& piece) {
  return {.source = keyed_by_source(collective) ? piece.output_block : root,
          .destination = keyed_by_destination(collective) ? piece.input_block : root};
}

void check_tiling(Collective collective, std::uint32_t ranks, std::uint32_t root, const Participant& participant,
                  const wire::Lane& lane) {
  std::vector<std::array<std::uint32_t, 3>> ranges;
  for (const wire::Piece& piece : std::span(participant.program.pieces).subspan(lane.pieces.begin, lane.pieces.count)) {
    if (piece.input_block >= (keyed_by_destination(collective) ? ranks : 1) ||
        piece.output_block >= (keyed_by_source(collective) ? ranks : 1)) {
      refuse("a piece lies in a block that the buffers lack");
    }
    if (piece.begin < piece.end && has_output(collective, ends_of(collective, root, piece), participant.rank)) {
      ranges.push_back({piece.output_block, piece.begin, piece.end});
    }
  }
  std::ranges::sort(ranges);
  std::uint64_t covered = 0;
  for (const auto [block, begin, end] : ranges) {
    if (std::uint64_t{block} * wire::kWhole + begin != covered)
      refuse("the pieces do not tile block {} of the output", block);
    covered += end - begin;
  }
  const bool has_any = ends_everywhere(collective) || keyed_by_destination(collective) || participant.rank == root;
  const std::uint64_t blocks = keyed_by_source(collective) ? ranks : 1;
  if (has_any && covered != blocks * wire::kWhole) {
    refuse("the pieces do not tile block {} of the output", covered / wire::kWhole);
  }
}

void check_participant(Collective collective, std::uint32_t ranks, std::uint32_t root, const Participant& participant,
                       const Program& first) {
  const Program& program = participant.program;
  if (program.lanes.empty() || program.lanes.size() != first.lanes.size())
    refuse("it has {} lanes", program.lanes.size());
  for (const wire::Route& route : program.routes) {
    if (route.peer >= ranks || route.rail >= wire::kMaxRails) refuse("a route has no such peer or rail");
  }
  for (std::uint32_t index = 0; index < program.lanes.size(); ++index) {
    located([&] { return fmt::format("lane {}", index); },
            [&] {
              const wire::Lane& lane = program.lanes[index];
              if (lane.largest_piece != first.lanes[index].largest_piece ||
                  lane.flow_count != first.lanes[index].flow_count) {
                refuse("it cuts a call into other rounds than the first rank");
              }
              check_lane(program, index);
              check_tiling(collective, ranks, root, participant, lane);
            });
  }
}

void check_participants(Collective collective, std::uint32_t root, const std::vector<Participant>& participants,
                        const Symmetry& symmetry) {
  const Program& first = participants.front().program;
  for (const Participant& participant : participants) {
    located([&] { return fmt::format("the program of rank {}", participant.rank); },
            [&] { check_participant(collective, symmetry.orbits() * symmetry.copies(), root, participant, first); });
  }
  for (std::uint32_t lane = 0; lane < first.lanes.size(); ++lane) {
    for (Trial trial : kTrials) {
      if (collective == Collective::all_to_all) trial.in_place = false;
      located(
          [&] {
            return fmt::format("lane {}, {} in {} rounds with lag {}", lane,
                               trial.in_place ? "in place" : "out of place", trial.rounds, trial.lag);
          },
          [&] { simulate(participants, symmetry, lane, trial); });
    }
  }
}

}  // namespace

void check_programs(Collective collective, std::uint32_t root, std::vector<Program> programs) {
  const std::uint32_t ranks = programs.size();
  if (root >= ranks) refuse("the root has no program");
  const Claims claims(collective, ranks);
  std::vector<Participant> participants;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    Participant& participant = participants.emplace_back(Participant{rank, std::move(programs[rank])});
    for (const wire::Piece& piece : participant.program.pieces) {
      const std::uint64_t name = hash_bytes({reinterpret_cast<const char*>(&piece), sizeof piece});
      participant.claims.push_back(claims.of(name, ends_of(collective, root, piece), rank));
    }
  }
  check_participants(collective, root, participants, Symmetry(ranks, {}));
}

void check_representatives(const Model& model) {
  const std::uint32_t root = rank_at(model, 0);
  const Lowering lowering(model, root);
  const Symmetry& symmetry = lowering.symmetry();
  const Claims claims(model.collective, model.ranks);
  std::vector<Participant> participants;
  for (std::uint32_t orbit = 0; orbit < symmetry.orbits(); ++orbit) {
    const std::uint32_t position = symmetry.representative(orbit);
    std::vector<PieceOrigin> origins;
    Participant& participant =
        participants.emplace_back(Participant{rank_at(model, position), lowering.program_at(position, &origins)});
    for (wire::Route& route : participant.program.routes) route.peer = lowering.position_of(route.peer);
    // Terms are named by positions in the flow as written, which the symmetry leaves alone.
    for (const auto [vt, flow, own_position] : origins) {
      participant.claims.push_back(claims.of(hash_combine(vt, flow), model.vts[vt].flows[flow], own_position));
    }
  }
  check_participants(model.collective, root, participants, symmetry);
}

void check_lowering(const Model& model) {
  Size size;
  for (const VirtualTopology& vt : model.vts) size.add(vt);
  const std::uint64_t copies = Symmetry(model.ranks, model.symmetry).copies();
  if (copies > 1 && (size.flows + size.transfers) * copies > kMostExpanded) return check_representatives(model);

  const std::uint32_t root = rank_at(model, 0);
  const Lowering lowering(model, root);
  std::vector<Program> programs;
  programs.reserve(model.ranks);
  for (std::uint32_t rank = 0; rank < model.ranks; ++rank) {
    programs.push_back(lowering.program_at(lowering.position_of(rank)));
  }
  check_programs(model.collective, root, std::move(programs));
}

}  // namespace shunt::schedule
