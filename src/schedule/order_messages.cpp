// A message's rank in the global order is its step, then the place in the file of its first transfer. Both ends see the
// same transfers, so they agree on it without lowering each other. The copies of a transfer tie, but a rank sends only
// one of them and receives only one, so no list depends on how the tie is broken.
#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "schedule/lane_work.hpp"

namespace shunt::schedule {
namespace {

void sort_into_messages(std::vector<Action>& actions) {
  struct Ranked {
    std::uint32_t message;
    Action action;
  };
  std::unordered_map<std::uint64_t, std::uint32_t> messages;
  std::vector<Ranked> ranked;
  ranked.reserve(actions.size());
  for (const Action& action : actions) {
    // Local work leads its step, where it fills the wait for the first message.
    std::uint32_t message = 0;
    if (action.route != wire::kNone) {
      message =
          messages.try_emplace(std::uint64_t{action.step} << 32 | action.route, messages.size() + 1).first->second;
    }
    ranked.push_back({message, action});
  }
  std::ranges::stable_sort(ranked, {},
                           [](const Ranked& entry) { return std::tuple(entry.action.step, entry.message); });
  for (std::size_t index = 0; index < ranked.size(); ++index) {
    const std::uint32_t message = ranked[index].message;
    actions[index] = ranked[index].action;
    actions[index].ends_message = message == 0 || index + 1 == ranked.size() || ranked[index + 1].message != message;
  }
}

void mark_eager(std::vector<Action>& sends, const std::vector<wire::Route>& routes) {
  std::unordered_set<std::uint64_t> used_queues;
  std::uint32_t blocked_step = wire::kNone;
  for (Action& send : sends) {
    // By peer and not by route, because the rails to a peer on the same host share one queue.
    const bool first_to_peer = used_queues.insert(std::uint64_t{send.step} << 32 | routes[send.route].peer).second;
    if (!first_to_peer || !send.ends_message) blocked_step = send.step;
    send.eager = blocked_step != send.step;
  }
}

}  // namespace

void order_messages(LaneWork& work, const std::vector<wire::Route>& routes) {
  sort_into_messages(work.sends);
  sort_into_messages(work.receives);
  mark_eager(work.sends, routes);
}

}  // namespace shunt::schedule
