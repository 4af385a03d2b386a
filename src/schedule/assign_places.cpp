// Every step that writes a value makes a new *version* of it, as in SSA form. Versions of value 0 live in the output
// wherever that is safe, and every other version gets scratch of its own.
//
// The output is safe for two successive versions unless the step that makes the second also reads the first in a way
// that a write cannot wait for. The input counts as lying in the output, which it does in place.
#include <algorithm>
#include <unordered_map>

#include "schedule/lane_work.hpp"

namespace shunt::schedule {
namespace {

using wire::kNone;

struct Version {
  std::uint32_t piece;
  bool may_use_output;
  std::uint32_t written = kNone;  ///< The step; kNone for the input.
  std::uint32_t previous = kNone;
  std::uint32_t next = kNone;
  std::uint32_t last_use = 0;
  std::uint32_t pinned = kNone;  ///< The last step in which it must not be overwritten.
  std::uint32_t last_send = kNone;
  std::uint32_t last_write = kNone;
  std::uint32_t output_reader = kNone;  ///< The last send that reads an earlier version from the input or the output.
  wire::Place place = kNone;
};

/// An instruction whose operands are still versions.
struct Draft {
  Action action;
  std::uint32_t source = kNone;
  std::uint32_t operand = kNone;
  std::uint32_t target = kNone;
};

class Assigner {
 public:
  explicit Assigner(const LaneWork& work) : work_(work) {}

  LaneCode run() {
    trace_versions();
    choose_outputs();
    add_closing_copies();
    allocate_scratch();
    emit();
    return std::move(code_);
  }

 private:
  void trace_versions() {
    for (std::uint32_t piece = 0; piece < work_.pieces.size(); ++piece) {
      if (!work_.pieces[piece].has_input) continue;
      current(piece, 0) = versions_.size();
      versions_.push_back({.piece = piece, .may_use_output = false, .place = wire::kInput});
    }
    for (const Action& action : work_.sends) sends_.push_back({action});
    for (const Action& action : work_.receives) receives_.push_back({action});

    // All reads of a step come before its writes.
    std::size_t next_send = 0;
    const auto read_sends_through = [&](std::uint32_t step) {
      for (; next_send < sends_.size() && sends_[next_send].action.step <= step; ++next_send) {
        read(sends_[next_send]).last_send = next_send;
      }
    };
    for (std::size_t begin = 0, end = 0; begin < receives_.size(); begin = end) {
      const std::uint32_t step = receives_[begin].action.step;
      read_sends_through(step);
      for (; end < receives_.size() && receives_[end].action.step == step; ++end) {
        if (receives_[end].action.route == kNone) read(receives_[end]);
      }
      for (std::size_t index = begin; index < end; ++index) write(receives_[index]);
    }
    read_sends_through(kNone);
  }

  std::uint32_t& current(std::uint32_t piece, std::uint32_t value) {
    return current_.try_emplace(std::uint64_t{piece} << 32 | value, kNone).first->second;
  }

  Version& read(Draft& draft) {
    draft.source = current(draft.action.piece, draft.action.transfer->from_value);
    Version& version = versions_.at(draft.source);
    version.last_use = draft.action.step;
    if (!draft.action.eager) version.pinned = draft.action.step;
    return version;
  }

  void write(Draft& draft) {
    const Action& action = draft.action;
    std::uint32_t& latest = current(action.piece, action.transfer->to_value);
    if (action.transfer->reduce) {
      draft.operand = latest;
      versions_.at(latest).last_use = action.step;
    }
    if (latest == kNone || versions_[latest].written != action.step) {
      const bool may_use_output = action.transfer->to_value == 0 && work_.pieces[action.piece].has_output;
      latest = add_version(action.piece, may_use_output, action.step, latest);
    }
    draft.target = latest;
  }

  std::uint32_t add_version(std::uint32_t piece, bool may_use_output, std::uint32_t step, std::uint32_t previous) {
    const std::uint32_t index = versions_.size();
    versions_.push_back(
        {.piece = piece, .may_use_output = may_use_output, .written = step, .previous = previous, .last_use = step});
    if (previous != kNone) versions_[previous].next = index;
    return index;
  }

  /// Goes backwards, so that the final version has first claim on the output.
  void choose_outputs() {
    const auto clobbers = [&](std::uint32_t earlier, std::uint32_t later) {
      return versions_[earlier].pinned == versions_[later].written;
    };
    for (std::uint32_t index = versions_.size(); index-- > 0;) {
      Version& version = versions_[index];
      if (!version.may_use_output) continue;
      const bool follows_input = version.previous != kNone && versions_[version.previous].place == wire::kInput;
      if (follows_input && clobbers(version.previous, index)) continue;
      const bool precedes_output = version.next != kNone && versions_[version.next].place == wire::kOutput;
      if (precedes_output && clobbers(index, version.next)) continue;
      version.place = wire::kOutput;
    }
  }

  /// Copies each result that lies in the input or in scratch to the output.
  void add_closing_copies() {
    std::vector<Draft> drafts;
    for (std::uint32_t piece = 0; piece < work_.pieces.size(); ++piece) {
      const std::uint32_t result = current(piece, 0);
      if (!work_.pieces[piece].has_output || versions_.at(result).place == wire::kOutput) continue;
      const bool from_input = versions_[result].place == wire::kInput;
      const std::uint32_t step = from_input ? 0 : versions_[result].written + 1;
      versions_[result].last_use = std::max(versions_[result].last_use, step);
      // Copying the input changes nothing in place, so it has no earlier version to wait for.
      const std::uint32_t copy = add_version(piece, true, step, from_input ? kNone : result);
      versions_[copy].place = wire::kOutput;
      drafts.push_back({{nullptr, step, piece, kNone}, result, kNone, copy});
    }
    if (drafts.empty()) return;
    receives_.insert(receives_.begin(), drafts.begin(), drafts.end());
    std::ranges::stable_sort(receives_, {}, [](const Draft& draft) { return draft.action.step; });
  }

  void allocate_scratch() {
    for (Version& version : versions_) {
      if (version.place != kNone) continue;
      version.place = code_.scratch.size();
      code_.scratch.push_back({version.piece, version.last_use - version.written, version.last_send});
    }
  }

  void trace_waits() {
    for (Version& version : versions_) {
      if (version.previous == kNone) continue;
      const Version& previous = versions_[version.previous];
      const bool shares_memory = previous.place == wire::kInput || previous.place == wire::kOutput;
      version.output_reader =
          shares_memory && previous.last_send != kNone ? previous.last_send : previous.output_reader;
    }
    for (std::uint32_t index = 0; index < receives_.size(); ++index)
      versions_[receives_[index].target].last_write = index;
  }

  void emit() {
    trace_waits();
    for (const Draft& draft : sends_) {
      const Version& source = versions_[draft.source];
      code_.sends.push_back(instruction(draft.action, source.place, kNone, wire::kMessage, source.last_write));
    }
    for (const Draft& draft : receives_) {
      const Version& target = versions_[draft.target];
      const wire::Place source = draft.source == kNone ? wire::kMessage : versions_[draft.source].place;
      const wire::Place operand = draft.operand == kNone ? kNone : versions_[draft.operand].place;
      const std::uint32_t after = target.place == wire::kOutput ? target.output_reader : kNone;
      code_.receives.push_back(instruction(draft.action, source, operand, target.place, after));
    }
  }

  static wire::Instruction instruction(const Action& action, wire::Place source, wire::Place operand,
                                       wire::Place target, std::uint32_t after) {
    return {action.step, action.piece, action.route, source, operand, target, after, action.ends_message ? 1U : 0U};
  }

  const LaneWork& work_;
  std::vector<Version> versions_;
  std::unordered_map<std::uint64_t, std::uint32_t> current_;
  std::vector<Draft> sends_;
  std::vector<Draft> receives_;
  LaneCode code_;
};

}  // namespace

LaneCode assign_places(const LaneWork& work) { return Assigner(work).run(); }

}  // namespace shunt::schedule
