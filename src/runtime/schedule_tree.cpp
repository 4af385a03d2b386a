#include "runtime/schedule_tree.hpp"

#include <algorithm>

namespace shunt::runtime {
namespace {

template <typename Set>
std::uint64_t count_common(const Set& left, const Set& right) {
  return std::ranges::count_if(left, [&](const auto& item) { return right.contains(item); });
}

}  // namespace

ScheduleTree::Footprint::Footprint(const Active& active) {
  for (const auto& [key, held] : active) {
    const exec::BoundProgram& bound = held.node->bound;
    programs.insert(key);
    for (std::size_t route = 0; route < bound.routes.size(); ++route) {
      links.insert(bound.program.routes[route].peer);
      lanes.emplace(bound.routes[route], bound.program.routes[route].lane);
    }
  }
}

std::shared_ptr<const ScheduleTree::Node> ScheduleTree::build(const schedule::Verified& verified, std::uint32_t root,
                                                              std::size_t executors) {
  const Key key{verified.hash(), root};
  std::unique_lock lock(mutex_);
  std::erase_if(built_, [](const auto& entry) { return entry.second.expired(); });
  if (auto known = built_[key].lock()) return known;
  lock.unlock();
  auto node =
      std::make_shared<Node>(Node{verified.model().collective, {schedule::lower(verified.model(), rank_, root)}});
  node->bound.swaps_blocks = node->collective == Collective::all_to_all && exec::swaps_blocks(node->bound.program);
  lock.lock();
  require_spare_descriptors(executors * count_new_connections(*node));
  bind(*node);
  built_[key] = node;
  return node;
}

std::size_t ScheduleTree::count_new_connections(const Node& node) const {
  std::set<std::uint32_t> peers;
  for (const wire::Route& route : node.bound.program.routes) {
    if (!links_.contains(route.peer)) peers.insert(route.peer);
  }
  std::size_t count = 0;
  const std::size_t per_remote_peer = network_.rails * network_.switchboard.descriptors_per_line();
  for (const std::uint32_t peer : peers) count += network_.switchboard.is_local(peer) ? 1 : per_remote_peer;
  return count;
}

void ScheduleTree::bind(Node& node) {
  std::map<link::Multiplexer*, std::set<int>> lanes;
  for (const wire::Route& route : node.bound.program.routes) {
    auto known = links_.find(route.peer);
    if (known == links_.end()) {
      auto made =
          std::make_shared<link::Link>(network_, route.peer, transport::Purpose::collectives, generations_[route.peer]);
      known = links_.emplace(route.peer, std::move(made)).first;
    }
    // A connection that could not be made has refused its plan, and nothing else holds its link.
    if (known->second.use_count() == 1) known->second->retry();
    node.links.insert(*known);
    link::Multiplexer* multiplexer = &known->second->on_rail(route.rail);
    node.bound.routes.push_back(multiplexer);
    if (lanes[multiplexer].insert(route.lane).second && lanes[multiplexer].size() == 2) {
      node.bound.shared.push_back(multiplexer);
    }
  }
  for (const auto& [multiplexer, served] : lanes) {
    if (served.size() == 1 && network_.switchboard.is_local(multiplexer->line().peer))
      node.bound.local.push_back(multiplexer);
  }
}

void ScheduleTree::stage(const schedule::Verified& verified, std::uint32_t root, std::size_t executors,
                         Programs& programs) {
  programs[{verified.hash(), root}] = build(verified, root, executors);
}

bool ScheduleTree::ready(const Programs& programs) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(programs, [](const auto& program) {
    return std::ranges::all_of(program.second->links, [](const auto& entry) { return entry.second->ready(); });
  });
}

Resources ScheduleTree::resources() const {
  const std::scoped_lock lock(mutex_);
  return {links_.size(), Footprint(active_).lanes.size(), active_.size()};
}

const exec::BoundProgram& ScheduleTree::use(const schedule::Verified& verified, std::uint32_t root, Use reason) {
  const Key key{verified.hash(), root};
  auto found = active_.find(key);
  if (found == active_.end()) {
    Held held{build(verified, root, 0)};
    const std::scoped_lock lock(mutex_);
    found = active_.emplace(key, std::move(held)).first;
  }
  Held& held = found->second;
  held.by_default |= reason == Use::by_default;
  held.always |= reason == Use::always;
  return held.node->bound;
}

void ScheduleTree::migrate(const Programs& staged, const adapt::Table& table, Migration& migration) {
  Active next;
  for (auto [key, held] : active_) {
    held.by_default &= !table.pinned.contains(held.node->collective);
    if (held.by_default || held.always || staged.contains({key.schedule, 0})) next.emplace(key, held);
  }
  for (const auto& [key, node] : staged) next.try_emplace(key, Held{node});
  count(Footprint(active_), Footprint(next), migration);
  migration.freed = {};
  const std::scoped_lock lock(mutex_);
  retiring_ = std::exchange(active_, std::move(next));
}

void ScheduleTree::retire(Migration& migration) {
  const Footprint before(retiring_);
  const Footprint after(active_);
  count(before, after, migration);
  for (const auto& lane : before.lanes) {
    if (!after.lanes.contains(lane)) lane.first->trim(lane.second);
  }
  const std::scoped_lock lock(mutex_);
  retiring_.clear();
  for (const std::uint32_t peer : before.links) {
    if (!after.links.contains(peer)) close(peer);
  }
}

// The peer closes its end whatever either of us has staged since, so a link that a newer plan wants is made anew.
void ScheduleTree::close(std::uint32_t peer) {
  ++generations_[peer];
  const auto found = links_.find(peer);
  if (found->second.use_count() > 1) {
    found->second->renew();
  } else {
    links_.erase(found);
  }
}

void ScheduleTree::count(const Footprint& before, const Footprint& after, Migration& migration) {
  const Resources kept{count_common(before.links, after.links), count_common(before.lanes, after.lanes),
                       count_common(before.programs, after.programs)};
  const auto beyond_kept = [&](const Footprint& all) {
    return Resources{all.links.size() - kept.links, all.lanes.size() - kept.lanes, all.programs.size() - kept.programs};
  };
  migration.built = beyond_kept(after);
  migration.kept = kept;
  migration.freed = beyond_kept(before);
}

std::size_t ScheduleTree::drain() {
  std::size_t bytes = 0;
  for (const auto& [peer, link] : links_) bytes += link->drain();
  return bytes;
}

}  // namespace shunt::runtime
