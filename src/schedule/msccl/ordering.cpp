#include "schedule/msccl/ordering.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace shunt::schedule::msccl {
namespace {

constexpr std::size_t kMaxVisits = 1U << 27;
constexpr std::size_t kMostLinesShown = 8;

std::array<std::uint32_t, 3> causes_of(const Event& event) { return {event.awaited, event.previous, event.sender}; }

/// For each step, the first from it on that signals. A thread block has one counter, which only those steps advance.
std::vector<std::uint32_t> next_signals(const ThreadBlock& block) {
  std::vector<std::uint32_t> next(block.steps.size());
  std::uint32_t found = kNone;
  for (std::uint32_t index = next.size(); index-- > 0;)
    next[index] = found = block.steps[index].signals ? index : found;
  return next;
}

}  // namespace

Ordering::Ordering(const Algorithm& algorithm, const document::Xml& xml) : xml_(xml) {
  for (std::uint32_t id = 0; id < algorithm.gpus.size(); ++id) add_gpu(id, algorithm.gpus[id]);
  match_messages(algorithm);
  sort();
  seen_.resize(events_.size());
}

void Ordering::add_gpu(std::uint32_t id, const Gpu& gpu) {
  const std::uint32_t begin = events_.size();
  std::vector<std::uint32_t> firsts;
  std::vector<std::vector<std::uint32_t>> signals;
  for (const ThreadBlock& block : gpu.blocks) {
    const std::uint32_t first = firsts.emplace_back(events_.size());
    signals.push_back(next_signals(block));
    for (const Step& step : block.steps) {
      const std::uint32_t index = events_.size();
      events_.push_back({&step, id, first, index == first ? kNone : index - 1});
    }
  }
  for (std::uint32_t index = begin; index < events_.size(); ++index) {
    const Step& step = *events_[index].step;
    if (step.awaited_block == kNone) continue;
    const bool exists = step.awaited_block < signals.size() && step.awaited_step < signals[step.awaited_block].size();
    const std::uint32_t signal = exists ? signals[step.awaited_block][step.awaited_step] : kNone;
    if (signal == kNone) {
      refuse("line {}: it waits for step {} of thread block {}, which {}", line_of(index), step.awaited_step,
             step.awaited_block, exists ? "never signals: it needs hasdep=\"1\"" : "does not exist");
    }
    events_[index].awaited = firsts[step.awaited_block] + signal;
  }
}

void Ordering::match_messages(const Algorithm& algorithm) {
  struct Queue {
    std::vector<std::uint32_t> sends;
    std::vector<std::uint32_t> receives;
  };
  std::map<std::array<std::uint32_t, 3>, Queue> queues;
  std::uint32_t index = 0;
  const auto join_end = [&](std::vector<std::uint32_t>& end) {
    if (!end.empty() && events_[end.back()].first != events_[index].first) {
      refuse("line {}: race: line {}, in another thread block, uses the same peer and channel", line_of(index),
             line_of(end.back()));
    }
    end.push_back(index);
  };
  for (std::uint32_t gpu = 0; gpu < algorithm.gpus.size(); ++gpu) {
    for (const ThreadBlock& block : algorithm.gpus[gpu].blocks) {
      for (const Step& step : block.steps) {
        if (step.type->sends) join_end(queues[{gpu, block.send_peer, block.channel}].sends);
        if (step.type->receives) join_end(queues[{block.receive_peer, gpu, block.channel}].receives);
        ++index;
      }
    }
  }
  for (const auto& [key, queue] : queues) {
    const std::size_t sent = queue.sends.size();
    const std::size_t received = queue.receives.size();
    if (sent != received) {
      refuse("line {}: unmatched {}: on channel {}, GPU {} sends to GPU {} in {} steps, which receives in {}",
             line_of(sent > received ? queue.sends[received] : queue.receives[sent]),
             sent > received ? "send" : "receive", key[2], key[0], key[1], sent, received);
    }
    match(queue.sends, queue.receives);
  }
}

void Ordering::match(const std::vector<std::uint32_t>& sends, const std::vector<std::uint32_t>& receives) {
  for (std::size_t index = 0; index < sends.size(); ++index) {
    Event& receive = events_[receives[index]];
    receive.sender = sends[index];
    const std::uint32_t count = events_[receive.sender].step->count;
    if (count == receive.step->count) continue;
    refuse("line {}: it receives with cnt {}, but line {} sends with cnt {}", line_of(receives[index]),
           receive.step->count, line_of(receive.sender), count);
  }
}

void Ordering::sort() {
  std::vector<std::vector<std::uint32_t>> effects(events_.size());
  std::vector<std::uint32_t> pending(events_.size());
  for (std::uint32_t index = 0; index < events_.size(); ++index) {
    for (const std::uint32_t cause : causes_of(events_[index])) {
      if (cause == kNone) continue;
      effects[cause].push_back(index);
      ++pending[index];
    }
    if (pending[index] == 0) sequence_.push_back(index);
  }
  places_.assign(events_.size(), kNone);
  for (std::uint32_t place = 0; place < sequence_.size(); ++place) {
    places_[sequence_[place]] = place;
    for (const std::uint32_t effect : effects[sequence_[place]]) {
      if (--pending[effect] == 0) sequence_.push_back(effect);
    }
  }
  if (sequence_.size() < events_.size()) refuse_deadlock();
}

void Ordering::refuse_deadlock() const {
  const auto blocker = [&](std::uint32_t event) {
    const auto causes = causes_of(events_[event]);
    return *std::ranges::find_if(causes,
                                 [&](std::uint32_t cause) { return cause != kNone && places_[cause] == kNone; });
  };
  std::uint32_t start = std::ranges::find(places_, kNone) - places_.begin();
  // A walk as long as there are events ends inside a cycle.
  for (std::size_t hop = 0; hop < events_.size(); ++hop) start = blocker(start);
  std::vector<std::string> lines;
  std::uint32_t event = start;
  do {
    event = blocker(event);
    lines.push_back(fmt::format("line {}", line_of(event)));
  } while (event != start && lines.size() < kMostLinesShown);
  refuse("line {}: deadlock: it waits for {}{}", line_of(start), join(lines, ", which waits for "),
         event == start ? "" : ", and so on in a cycle");
}

bool Ordering::precedes(std::uint32_t earlier, std::uint32_t later) {
  // Nearly always the GPU's own waits show it, and they are far fewer than all that its messages lead to.
  return events_[earlier].first == events_[later].first || search(earlier, later, false) ||
         search(earlier, later, true);
}

bool Ordering::search(std::uint32_t earlier, std::uint32_t later, bool through_messages) {
  ++searches_;
  std::vector<std::uint32_t> reached{later};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    check_limit(++visits_, kMaxVisits, "waits to follow in the search for races");
    for (const std::uint32_t cause : causes_of(events_[reached[next]])) {
      if (cause == kNone || places_[cause] < places_[earlier] || seen_[cause] == searches_) continue;
      if (events_[cause].first == events_[earlier].first) return true;
      seen_[cause] = searches_;
      if (through_messages || events_[cause].gpu == events_[later].gpu) reached.push_back(cause);
    }
  }
  return false;
}

}  // namespace shunt::schedule::msccl
