#include <algorithm>
#include <span>
#include <unordered_set>

#include "schedule/check_programs.hpp"
#include "schedule/checks.hpp"

namespace shunt::schedule {
namespace {

using wire::Instruction;
using wire::kInput;
using wire::kMessage;
using wire::kNone;
using wire::kOutput;
using List = std::span<const Instruction>;

template <typename Element>
std::span<const Element> part_of(const std::vector<Element>& all, wire::Range range) {
  if (std::uint64_t{range.begin} + range.count > all.size()) refuse("a range lies outside the program");
  return std::span(all).subspan(range.begin, range.count);
}

/// For each instruction, how many of the other list's have finished a round when it starts that round.
std::vector<std::uint32_t> finished_before(List list) {
  std::vector<std::uint32_t> counts;
  std::uint32_t count = 0;
  for (const Instruction& instruction : list) {
    if (instruction.after != kNone) count = std::max(count, instruction.after + 1);
    counts.push_back(count);
  }
  return counts;
}

class LaneChecker {
 public:
  LaneChecker(const Program& program, std::uint32_t lane)
      : routes_(program.routes),
        index_(lane),
        lane_(program.lanes[lane]),
        sends_(part_of(program.instructions, lane_.sends)),
        receives_(part_of(program.instructions, lane_.receives)),
        pieces_(part_of(program.pieces, lane_.pieces)),
        scratch_(part_of(program.scratch, lane_.scratch)),
        writes_(pieces_.size() + scratch_.size()) {}

  void run() {
    check_pieces();
    for_each(sends_, [&](std::uint32_t index) { check_form(sends_, index); });
    for_each(receives_, [&](std::uint32_t index) { check_form(receives_, index); });
    find_eager_sends();
    find_writes();
    for_each(sends_, [&](std::uint32_t index) { check_wait(sends_[index], receives_, false); });
    for_each(receives_, [&](std::uint32_t index) { check_wait(receives_[index], sends_, true); });
    const std::vector<std::uint32_t> receives_done = finished_before(sends_);
    const std::vector<std::uint32_t> sends_done = finished_before(receives_);
    for_each(sends_, [&](std::uint32_t index) { check_race(index, receives_done[index], sends_done); });
    for (const List* list : {&sends_, &receives_}) {
      for_each(*list, [&](std::uint32_t index) { check_spans((*list)[index]); });
    }
  }

 private:
  template <typename Check>
  void for_each(const List& list, Check check) const {
    const std::string_view kind = &list == &sends_ ? "send" : "receive";
    for (std::uint32_t index = 0; index < list.size(); ++index) {
      located([&] { return fmt::format("{} {}, step {}", kind, index, list[index].step); }, [&] { check(index); });
    }
  }

  void check_pieces() const {
    if (pieces_.size() > lane_.flow_count) refuse("it has more pieces than its flow_count");
    for (const wire::Piece& piece : pieces_) {
      if (piece.begin > piece.end || piece.end > wire::kWhole) refuse("a piece lies outside its block");
      if (piece.end - piece.begin > lane_.largest_piece) refuse("a piece is larger than its largest_piece");
    }
    for (const wire::Scratch& scratch : scratch_) {
      if (scratch.last_send != kNone && scratch.last_send >= sends_.size()) refuse("scratch names no such send");
    }
  }

  [[nodiscard]] bool is_scratch(wire::Place place) const { return place < scratch_.size(); }

  [[nodiscard]] bool has_valid_places(const Instruction& instruction, bool is_send) const {
    const auto is_memory = [&](wire::Place place) {
      return place == kInput || place == kOutput || (is_scratch(place) && scratch_[place].piece == instruction.piece);
    };
    const bool is_local = instruction.route == kNone;
    if (is_send) {
      return !is_local && is_memory(instruction.source) && instruction.operand == kNone &&
             instruction.target == kMessage;
    }
    return (is_local ? is_memory(instruction.source) : instruction.source == kMessage) &&
           (instruction.operand == kNone || is_memory(instruction.operand)) && instruction.target != kInput &&
           is_memory(instruction.target);
  }

  void check_form(const List& list, std::uint32_t index) const {
    const Instruction& instruction = list[index];
    if (instruction.piece >= pieces_.size()) refuse("it names no such piece");
    if (instruction.route != kNone &&
        (instruction.route >= routes_.size() || routes_[instruction.route].lane != index_)) {
      refuse("it names no route of this lane");
    }
    if (!has_valid_places(instruction, &list == &sends_)) refuse("an operand lies in a place that it cannot use");
    const Instruction* next = index + 1 < list.size() ? &list[index + 1] : nullptr;
    if (next != nullptr && next->step < instruction.step) refuse("the next instruction has a lower step");
    const bool continues = next != nullptr && instruction.route != kNone && next->route == instruction.route &&
                           next->step == instruction.step;
    if (instruction.ends_message != (continues ? 0 : 1)) refuse("its ends_message is wrong");
  }

  void find_eager_sends() {
    std::unordered_set<std::uint64_t> used_queues;
    for (std::size_t index = 0; index < sends_.size(); ++index) {
      const Instruction& send = sends_[index];
      const bool unblocked = index == 0 || sends_[index - 1].step != send.step || eager_.back();
      const bool first_to_peer = used_queues.insert(std::uint64_t{send.step} << 32 | routes_[send.route].peer).second;
      eager_.push_back(unblocked && first_to_peer && send.ends_message != 0);
    }
  }

  /// The input and the output of a piece count as one, since they are in place.
  [[nodiscard]] std::size_t memory_of(std::uint32_t piece, wire::Place place) const {
    return is_scratch(place) ? pieces_.size() + place : piece;
  }

  void find_writes() {
    for (std::uint32_t index = 0; index < receives_.size(); ++index) {
      writes_[memory_of(receives_[index].piece, receives_[index].target)].push_back(index);
    }
  }

  void check_wait(const Instruction& instruction, List others, bool others_send) const {
    if (instruction.after == kNone) return;
    if (instruction.after >= others.size()) refuse("it waits for no such instruction");
    const std::uint32_t step = others[instruction.after].step;
    if (step < instruction.step || (step == instruction.step && others_send && eager_[instruction.after])) return;
    refuse("it can deadlock by waiting for an instruction of step {}", step);
  }

  /// Every write to what a send reads must be ordered before it or after it.
  void check_race(std::uint32_t send, std::uint32_t receives_done, const std::vector<std::uint32_t>& sends_done) const {
    const wire::Place place = sends_[send].source;
    const std::vector<std::uint32_t>& writes = writes_[memory_of(sends_[send].piece, place)];
    const auto changes_it = [&](std::uint32_t write) {
      return place != kInput || receives_[write].source != kInput || receives_[write].operand != kNone;
    };
    const auto later = std::find_if(std::ranges::lower_bound(writes, receives_done), writes.end(), changes_it);
    if (later != writes.end() && sends_done[*later] <= send) refuse("race: it reads what receive {} writes", *later);
    if (is_scratch(place) && (scratch_[place].last_send == kNone || scratch_[place].last_send < send)) {
      refuse("race: a later round may overwrite scratch {} before it is sent", place);
    }
  }

  void check_spans(const Instruction& instruction) const {
    for (const wire::Place place : {instruction.source, instruction.operand, instruction.target}) {
      if (!is_scratch(place)) continue;
      const std::vector<std::uint32_t>& writes = writes_[memory_of(instruction.piece, place)];
      if (writes.empty()) refuse("scratch {} is never written", place);
      const wire::Scratch& scratch = scratch_[place];
      const std::uint32_t last_use =
          std::max(instruction.step, scratch.last_send == kNone ? 0 : sends_[scratch.last_send].step);
      if (last_use > std::uint64_t{receives_[writes.front()].step} + scratch.span) {
        refuse("scratch {} is in use beyond its span of {}", place, scratch.span);
      }
    }
  }

  const std::vector<wire::Route>& routes_;
  std::uint32_t index_;
  const wire::Lane& lane_;
  List sends_;
  List receives_;
  std::span<const wire::Piece> pieces_;
  std::span<const wire::Scratch> scratch_;
  std::vector<std::vector<std::uint32_t>> writes_;  ///< The receives that write each memory.
  std::vector<bool> eager_;
};

}  // namespace

void check_lane(const Program& program, std::uint32_t lane) { LaneChecker(program, lane).run(); }

}  // namespace shunt::schedule
