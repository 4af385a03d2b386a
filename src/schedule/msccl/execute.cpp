// One order of the steps stands for all, because any two accesses to a chunk of which one writes are shown to be
// ordered. Every GPU is given an input and an output, so that the root can be read off the result.
#include <algorithm>
#include <bitset>
#include <deque>
#include <unordered_map>

#include "schedule/msccl/dataflow.hpp"
#include "schedule/msccl/ordering.hpp"

namespace shunt::schedule::msccl {
namespace {

using Contributors = std::bitset<kMaxGpus>;

/// Which chunk of the input some data began as. In a reduction the GPU is 0, as all GPUs' chunks belong together.
struct Origin {
  std::uint32_t gpu = 0;
  std::uint32_t offset = 0;

  friend auto operator<=>(const Origin&, const Origin&) = default;
};

struct Content {
  Origin origin;
  std::uint32_t node = kNone;                  ///< kNone until something is written.
  const Contributors* contributors = nullptr;  ///< In reductions.
};

struct Slot {
  Content content;
  std::uint32_t writer = kNone;
  std::vector<std::uint32_t> readers;  ///< Since that write.
};

std::string describe(Place place) { return fmt::format("{}[{}]", static_cast<char>(place.buffer), place.offset); }

std::uint32_t first_of(const Contributors& contributors) {
  std::uint32_t gpu = 0;
  while (!contributors[gpu]) ++gpu;
  return gpu;
}

class Execution {
 public:
  Execution(const Algorithm& algorithm, const document::Xml& xml, Ordering& ordering, bool in_place)
      : algorithm_(algorithm), shape_(algorithm.shape), xml_(xml), ordering_(ordering), in_place_(in_place) {
    for (std::uint32_t gpu = 0; gpu < shape_.ranks; ++gpu) contributors_.emplace_back().set(gpu);
  }

  Outcome run(std::optional<std::uint32_t> root) {
    for (const std::uint32_t event : ordering_.sequence()) {
      xml_.at(ordering_[event].step->element, [&] { run_step(event); });
    }
    Outcome outcome{root ? *root : likeliest_root()};
    for_each_output(outcome.root, [&](std::uint32_t gpu, const Chunk& chunk) {
      outcome.chunks[chunk].outputs[gpu] = checked_output(gpu, chunk);
    });
    for (auto& [chunk, dataflow] : outcome.chunks) dataflow.nodes = std::move(dataflows_[origin_of(chunk)].nodes);
    for (const auto& [origin, event] : first_reads_) {
      if (!is_rooted(shape_.collective) || reduces(shape_.collective) || keyed_by_source(shape_.collective)) break;
      if (origin.gpu == outcome.root) continue;
      refuse("line {}: it reads the input of GPU {}, but only the root, GPU {}, has one", ordering_.line_of(event),
             origin.gpu, outcome.root);
    }
    return outcome;
  }

 private:
  [[nodiscard]] std::uint64_t address(std::uint32_t gpu, Place place) const {
    return shape_.address(gpu, place, in_place_);
  }

  [[nodiscard]] Origin origin_of(const Chunk& chunk) const {
    return {reduces(shape_.collective) ? 0 : chunk.source, shape_.in_input(chunk).offset};
  }

  [[nodiscard]] std::string describe_origin(Origin origin) const {
    const std::string chunk = fmt::format("input chunk {}", origin.offset);
    return reduces(shape_.collective) ? chunk : fmt::format("{} of GPU {}", chunk, origin.gpu);
  }

  /// With the input in it, if that lies there and nothing has replaced it.
  Slot& filled_slot(std::uint32_t gpu, Place place) {
    Slot& slot = slots_[address(gpu, place)];
    const std::uint64_t offset = address(gpu, place) - address(gpu, {Buffer::input, 0});
    if (slot.content.node == kNone && offset < shape_.input_chunks()) {
      const Origin origin{reduces(shape_.collective) ? 0 : gpu, static_cast<std::uint32_t>(offset)};
      slot.content = {origin, dataflows_[origin].add({gpu}), &contributors_[gpu]};
    }
    return slot;
  }

  void check_order(std::uint32_t earlier, std::uint32_t event, Place place, bool writes, bool other_writes) {
    if (earlier == kNone || std::pair(earlier, event) == last_ordered_) return;
    if (!ordering_.precedes(earlier, event)) {
      refuse("race: it {} {}, which line {} {}, and no dependency orders the two", writes ? "writes" : "reads",
             describe(place), ordering_.line_of(earlier), other_writes ? "writes" : "reads");
    }
    last_ordered_ = {earlier, event};
  }

  Content read(std::uint32_t event, Place place) {
    Slot& slot = filled_slot(ordering_[event].gpu, place);
    if (slot.content.node == kNone) {
      refuse("it reads {}, but no step that it waits for has written that", describe(place));
    }
    check_order(slot.writer, event, place, false, true);
    slot.readers.push_back(event);
    first_reads_.try_emplace(slot.content.origin, event);
    return slot.content;
  }

  void write(std::uint32_t event, Place place, const Content& content) {
    Slot& slot = slots_[address(ordering_[event].gpu, place)];
    check_order(slot.writer, event, place, true, true);
    for (const std::uint32_t reader : slot.readers) check_order(reader, event, place, true, false);
    slot = {content, event};
  }

  Content add(std::uint32_t gpu, const Content& source, const Content& operand) {
    if (!reduces(shape_.collective)) refuse("it reduces, which {} never does", name_of(shape_.collective));
    if (source.origin != operand.origin) {
      refuse("it mixes chunks: it adds {} to {}", describe_origin(source.origin), describe_origin(operand.origin));
    }
    if (const Contributors both = *source.contributors & *operand.contributors; both.any()) {
      refuse("it adds {} of GPU {} twice", describe_origin(source.origin), first_of(both));
    }
    return {source.origin, dataflows_[source.origin].add({gpu, source.node, operand.node}),
            &contributors_.emplace_back(*source.contributors | *operand.contributors)};
  }

  Content result_of(std::uint32_t event, std::uint32_t index) {
    const auto& [step, gpu, first, previous, awaited, sender] = ordering_[event];
    if (!step->type->receives) {
      const Content source = read(event, step->source + index);
      return step->type == &kReduce ? add(gpu, source, read(event, step->target + index)) : source;
    }
    const Content message = messages_[sender][index];
    if (step->type->reads) return add(gpu, message, read(event, step->source + index));
    return {message.origin, dataflows_[message.origin].add({gpu, message.node}), message.contributors};
  }

  void run_step(std::uint32_t event) {
    const Step& step = *ordering_[event].step;
    if (step.type->reads && step.type->writes) {
      const auto [low, high] =
          std::minmax({address(ordering_[event].gpu, step.source), address(ordering_[event].gpu, step.target)});
      if (low == high && step.type == &kCopy) return;
      if (low != high && high - low < step.count) refuse("race: its source and its destination overlap");
    }
    for (std::uint32_t index = 0; index < step.count; ++index) {
      const Content result = result_of(event, index);
      if (step.type->writes) write(event, step.target + index, result);
      if (step.type->sends) messages_[event].push_back(result);
    }
    messages_.erase(ordering_[event].sender);
  }

  template <typename Visit>
  void for_each_output_of(std::uint32_t gpu, std::uint32_t root, Visit visit) const {
    for (std::uint32_t offset = 0; offset < shape_.output_chunks(); ++offset) {
      visit(gpu, Chunk{keyed_by_source(shape_.collective) ? offset / shape_.parts : root,
                       keyed_by_destination(shape_.collective) ? gpu : root, offset % shape_.parts});
    }
  }

  [[nodiscard]] bool ends_at_root() const {
    return !ends_everywhere(shape_.collective) && !keyed_by_destination(shape_.collective);
  }

  template <typename Visit>
  void for_each_output(std::uint32_t root, Visit visit) const {
    for (std::uint32_t gpu = 0; gpu < shape_.ranks; ++gpu) {
      if (gpu == root || !ends_at_root()) for_each_output_of(gpu, root, visit);
    }
  }

  /// The GPU whose input is in most outputs, or whose output has gathered most. A wrong file is judged against it.
  std::uint32_t likeliest_root() {
    if (!is_rooted(shape_.collective)) return 0;
    std::vector<std::size_t> votes(shape_.ranks);
    for (std::uint32_t id = 0; id < shape_.ranks; ++id) {
      for_each_output_of(id, id, [&](std::uint32_t gpu, const Chunk& chunk) {
        const Content& content = filled_slot(gpu, shape_.in_output(chunk)).content;
        if (content.node != kNone) votes[ends_at_root() ? gpu : content.origin.gpu] += content.contributors->count();
      });
    }
    return std::ranges::max_element(votes) - votes.begin();
  }

  [[nodiscard]] std::string fault_of(const Content& content, const Chunk& chunk) const {
    if (content.node == kNone) return "is never written";
    if (content.origin != origin_of(chunk)) {
      return fmt::format("ends with {}, but should hold {}", describe_origin(content.origin),
                         describe_origin(origin_of(chunk)));
    }
    if (!reduces(shape_.collective) || content.contributors->count() == shape_.ranks) return {};
    return fmt::format("ends without the contribution of GPU {}", first_of(~*content.contributors));
  }

  std::uint32_t checked_output(std::uint32_t gpu, const Chunk& chunk) {
    const Place place = shape_.in_output(chunk);
    const Slot& slot = filled_slot(gpu, place);
    const std::string fault = fault_of(slot.content, chunk);
    if (fault.empty()) return slot.content.node;
    refuse("line {}: output chunk {} of GPU {} {}",
           slot.writer == kNone ? xml_.line_of(algorithm_.gpus[gpu].element) : ordering_.line_of(slot.writer),
           place.offset, gpu, fault);
  }

  const Algorithm& algorithm_;
  const Shape& shape_;
  const document::Xml& xml_;
  Ordering& ordering_;
  bool in_place_;
  std::unordered_map<std::uint64_t, Slot> slots_;
  std::unordered_map<std::uint32_t, std::vector<Content>> messages_;  ///< By the event that sent them.
  std::map<Origin, Dataflow> dataflows_;
  std::map<Origin, std::uint32_t> first_reads_;
  std::deque<Contributors> contributors_;  ///< Starts with each GPU alone.
  std::pair<std::uint32_t, std::uint32_t> last_ordered_{kNone, kNone};
};

}  // namespace

Outcome execute(const Algorithm& algorithm, const document::Xml& xml) {
  Ordering ordering(algorithm, xml);
  Outcome outcome = Execution(algorithm, xml, ordering, !algorithm.out_of_place).run(algorithm.root);
  if (algorithm.in_place && algorithm.out_of_place) {
    located([] { return "in place"; }, [&] { Execution(algorithm, xml, ordering, true).run(outcome.root); });
  }
  return outcome;
}

}  // namespace shunt::schedule::msccl
