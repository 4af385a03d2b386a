// Queues are as tight as an executor may make them: one for all rails to a peer, holding one round of one piece.
#include <algorithm>
#include <deque>
#include <unordered_map>

#include "schedule/check_programs.hpp"
#include "schedule/checks.hpp"
#include "wire/cursor.hpp"

namespace shunt::schedule {
namespace {

using wire::Instruction;
using wire::kNone;

/// What both ends must agree on.
struct Header {
  std::uint64_t piece_name;
  std::uint64_t round;
  std::uint32_t step;
  std::uint32_t rail;
  std::uint32_t ends_message;

  friend bool operator==(const Header&, const Header&) = default;
};

struct Slice {
  Header header;
  std::uint64_t value;
};

using Queue = std::optional<Slice>;

struct Connection {
  Queue* out = nullptr;
  Queue* in = nullptr;
  std::uint32_t peer = 0;  ///< A participant.
};

/// One participant's lane.
class Runner {
 public:
  Runner(const Participant& participant, std::uint32_t lane, Trial trial, std::vector<Connection> connections)
      : participant_(participant),
        lane_(participant.program.lanes[lane]),
        trial_(trial),
        connections_(std::move(connections)),
        cursors_(lane_, participant.program.instructions.data(), participant.program.scratch.data(), trial.rounds,
                 trial.lag),
        cells_(std::size_t{lane_.pieces.count + lane_.scratch.count} * trial.rounds, kUnwritten) {}

  /// Runs until it is blocked. Calls `wake` with each participant whose queue it changes.
  template <typename Wake>
  void advance(Wake wake) {
    for (bool moved = true; moved;) {
      moved = false;
      for (wire::Cursor* cursor : {&cursors_.sends, &cursors_.receives}) {
        if (!(cursor == &cursors_.sends ? try_send() : try_receive())) continue;
        if (cursor->instruction().route != kNone) wake(connections_[cursor->instruction().route].peer);
        cursor->advance();
        moved = true;
      }
    }
  }

  void check_finished() const {
    for (const wire::Cursor* cursor : {&cursors_.sends, &cursors_.receives}) {
      if (cursor->done()) continue;
      refuse("deadlock: rank {} never finishes {} {}, step {}", participant_.rank,
             cursor == &cursors_.sends ? "send" : "receive", cursor->index(), cursor->instruction().step);
    }
    for (const Connection& connection : connections_) {
      if (connection.out != nullptr && connection.out->has_value()) {
        refuse("a message that rank {} sends in step {} is never received", participant_.rank,
               (*connection.out)->header.step);
      }
    }
  }

  void check_outputs() const {
    for (std::uint32_t piece = 0; piece < lane_.pieces.count; ++piece) {
      for (std::uint32_t round = 0; round < trial_.rounds && claim(piece).output; ++round) {
        if (cells_[cell(piece, wire::kOutput, round)] == in_round(*claim(piece).output, round)) continue;
        refuse("rank {} ends with a wrong result in piece {}", participant_.rank, piece);
      }
    }
  }

 private:
  static constexpr std::uint64_t kUnwritten = 0;

  /// Linear, so that it commutes with sums.
  static std::uint64_t in_round(std::uint64_t value, std::uint64_t round) { return value * (2 * round + 1); }

  [[nodiscard]] const Claim& claim(std::uint32_t piece) const {
    return participant_.claims[lane_.pieces.begin + piece];
  }

  [[nodiscard]] std::size_t cell(std::uint32_t piece, wire::Place place, std::uint64_t round) const {
    if (place == wire::kInput || place == wire::kOutput) return std::size_t{piece} * trial_.rounds + round;
    return std::size_t{lane_.pieces.count + place} * trial_.rounds + round % cursors_.copies_of(place);
  }

  [[nodiscard]] std::uint64_t read(const wire::Cursor& cursor, wire::Place place) const {
    const Instruction& instruction = cursor.instruction();
    std::uint64_t value = cells_[cell(instruction.piece, place, cursor.round())];
    if (place == wire::kInput && (!trial_.in_place || value == kUnwritten)) {
      value = in_round(claim(instruction.piece).input.value_or(kUnwritten), cursor.round());
    }
    if (value == kUnwritten)
      refuse("rank {}, step {}: it reads memory that holds nothing", participant_.rank, instruction.step);
    return value;
  }

  [[nodiscard]] Header header_at(const wire::Cursor& cursor) const {
    const Instruction& instruction = cursor.instruction();
    return {claim(instruction.piece).name, cursor.round(), instruction.step,
            participant_.program.routes[instruction.route].rail, instruction.ends_message};
  }

  bool try_send() {
    if (!cursors_.may_send()) return false;
    const wire::Cursor& cursor = cursors_.sends;
    Queue& queue = *connections_[cursor.instruction().route].out;
    if (queue) return false;
    queue = Slice{header_at(cursor), read(cursor, cursor.instruction().source)};
    return true;
  }

  bool try_receive() {
    if (!cursors_.may_receive()) return false;
    const wire::Cursor& cursor = cursors_.receives;
    const Instruction& instruction = cursor.instruction();
    if (instruction.route != kNone && !connections_[instruction.route].in->has_value()) return false;
    std::uint64_t value = instruction.route == kNone ? read(cursor, instruction.source) : take(cursor);
    if (instruction.operand != kNone) value += read(cursor, instruction.operand);
    if (instruction.target == wire::kOutput && !claim(instruction.piece).output) {
      refuse("rank {}, step {}: it writes an output that it lacks", participant_.rank, instruction.step);
    }
    cells_[cell(instruction.piece, instruction.target, cursor.round())] = value;
    return true;
  }

  std::uint64_t take(const wire::Cursor& cursor) {
    const Slice slice = *std::exchange(*connections_[cursor.instruction().route].in, std::nullopt);
    if (slice.header != header_at(cursor)) {
      refuse("rank {}, step {}: it receives another message than it expects", participant_.rank,
             cursor.instruction().step);
    }
    return slice.value;
  }

  const Participant& participant_;
  const wire::Lane& lane_;
  Trial trial_;
  std::vector<Connection> connections_;  ///< For each route; empty on those of other lanes.
  wire::LaneCursors cursors_;
  std::vector<std::uint64_t> cells_;  ///< The rounds of each piece's output, then of each scratch.
};

class Queues {
 public:
  explicit Queues(const Symmetry& symmetry) : symmetry_(symmetry) {}

  std::vector<Connection> connect(std::uint32_t position, const Program& program, std::uint32_t lane) {
    std::vector<Connection> connections(program.routes.size());
    for (std::size_t route = 0; route < connections.size(); ++route) {
      if (program.routes[route].lane != lane) continue;
      const std::uint32_t peer = program.routes[route].peer;
      connections[route] = {between(position, peer), between(peer, position), symmetry_.orbit_of(peer)};
    }
    return connections;
  }

 private:
  /// Pairs that the symmetry maps onto each other share a queue.
  Queue* between(std::uint32_t from, std::uint32_t to) {
    return &queues_[std::uint64_t{symmetry_.orbit_of(to)} << 32 | symmetry_.seen_from(to, from)];
  }

  const Symmetry& symmetry_;
  std::unordered_map<std::uint64_t, Queue> queues_;
};

}  // namespace

void simulate(const std::vector<Participant>& participants, const Symmetry& symmetry, std::uint32_t lane, Trial trial) {
  Queues queues(symmetry);
  std::vector<Runner> runners;
  runners.reserve(participants.size());
  std::deque<std::uint32_t> ready;
  for (std::uint32_t orbit = 0; orbit < participants.size(); ++orbit) {
    const Participant& participant = participants[orbit];
    runners.emplace_back(participant, lane, trial,
                         queues.connect(symmetry.representative(orbit), participant.program, lane));
    ready.push_back(orbit);
  }
  std::vector<bool> is_ready(runners.size(), true);
  for (; !ready.empty(); ready.pop_front()) {
    runners[ready.front()].advance([&](std::uint32_t peer) {
      if (!is_ready[peer]) ready.push_back(peer);
      is_ready[peer] = true;
    });
    is_ready[ready.front()] = false;
  }
  for (const Runner& runner : runners) runner.check_finished();
  for (const Runner& runner : runners) runner.check_outputs();
}

}  // namespace shunt::schedule
