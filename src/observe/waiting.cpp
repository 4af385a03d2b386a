#include "observe/waiting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace shunt::observe {
namespace {

constexpr double kHungSeconds = 1;

/// A rank of some communicator, and what it has waited for longest.
struct Waiter {
  const pb::Record* record = nullptr;
  const pb::Rank* rank = nullptr;
  const pb::Wait* wait = nullptr;
};

bool is_from_any_rank(const pb::Wait& wait) { return !wait.has_call() && wait.links().empty(); }

/// A receive that was posted early holds nothing up while its rank goes on with collectives.
bool is_hung(const pb::Rank& rank, const pb::Wait& wait) {
  if (wait.idle_seconds() < kHungSeconds) return false;
  return wait.has_call() || rank.calls().empty() || rank.calls().rbegin()->start() < rank.time() - kHungSeconds;
}

/// A collective holds up more than a send or receive does.
std::pair<bool, double> weight_of(const pb::Wait& wait) { return {wait.has_call(), wait.idle_seconds()}; }

Waiter longest_wait(const pb::Record& record, const pb::Rank& rank) {
  Waiter waiter{&record, &rank};
  for (const pb::Wait& wait : rank.waits()) {
    if (!is_hung(rank, wait) || is_from_any_rank(wait)) continue;
    if (waiter.wait == nullptr || weight_of(wait) > weight_of(*waiter.wait)) waiter.wait = &wait;
  }
  return waiter;
}

// A thread that drives a call tells what it waits for several times a second.
std::optional<Verdict> find_blocked_thread(const pb::Record& record) {
  std::vector<int> ranks;
  for (const pb::Rank& rank : record.ranks()) {
    if (rank.calls().empty() || std::ranges::any_of(rank.waits(), &pb::Wait::has_call)) continue;
    const pb::Call& call = *rank.calls().rbegin();
    if (!call.has_seconds() && rank.time() - call.start() >= 2 * kHungSeconds)
      ranks.push_back(static_cast<int>(rank.rank()));
  }
  if (ranks.empty()) return std::nullopt;
  return Verdict{"frozen_rank",
                 fmt::format("the thread of {} has stopped running in mid-call, as in a signal handler or a page fault",
                             name_ranks(record, ranks)),
                 ranks};
}

std::optional<Verdict> find_all_receiving(const pb::Record& record) {
  const auto is_receiving = [](const pb::Rank& rank) {
    return std::ranges::any_of(rank.waits(),
                               [&](const pb::Wait& wait) { return is_from_any_rank(wait) && is_hung(rank, wait); });
  };
  if (std::cmp_less(std::ranges::count_if(record.ranks(), is_receiving), record.size())) return std::nullopt;
  return Verdict{"deadlock", "ranks wait for each other: every one waits for a message from any rank"};
}

/// Its wait is null if the rank's process waits in no communicator.
Waiter find_wait_of_process(const pb::Record& record, const pb::Rank& rank, std::span<const pb::Record> others) {
  if (const Waiter own = longest_wait(record, rank); own.wait != nullptr) return own;
  for (const pb::Record& other : others) {
    for (const pb::Rank& twin : other.ranks()) {
      if (other.job() == record.job() || twin.pid() != rank.pid() || twin.host() != rank.host()) continue;
      if (const Waiter found = longest_wait(other, twin); found.wait != nullptr) return found;
    }
  }
  return {&record, &rank};
}

bool has_entered(const pb::Rank& rank, const pb::Wait& wait) {
  if ((wait.on_device() ? rank.completed_on_device() : rank.completed()) > wait.call()) return true;
  const auto is_wait = [&](const pb::Wait& own) {
    return own.has_call() && own.call() == wait.call() && own.on_device() == wait.on_device();
  };
  const auto is_call = [&](const pb::Call& own) {
    return own.number() == wait.call() && own.on_device() == wait.on_device();
  };
  return std::ranges::any_of(rank.waits(), is_wait) || std::ranges::any_of(rank.calls(), is_call);
}

/// The ranks that it waits for and that are elsewhere.
std::vector<int> awaited_by(const Waiter& waiter) {
  std::set<int> ranks;
  if (waiter.wait->has_call()) {
    for (const pb::Rank& rank : waiter.record->ranks()) {
      if (!has_entered(rank, *waiter.wait)) ranks.insert(static_cast<int>(rank.rank()));
    }
  } else {
    for (const pb::Link& link : waiter.wait->links()) ranks.insert(static_cast<int>(link.peer()));
  }
  return {ranks.begin(), ranks.end()};
}

std::string name_call(const pb::Wait& wait) {
  if (!wait.has_call()) return wait.text();
  return fmt::format("{}call {}, {}", wait.on_device() ? "the device's " : "", wait.call(), wait.text());
}

/// Whether it is still in a collective that moves, as behind a slow NIC.
bool is_busy(const pb::Rank& rank) {
  const bool is_in_call = !rank.calls().empty() && !rank.calls().rbegin()->has_seconds();
  return is_in_call || std::ranges::any_of(rank.waits(), &pb::Wait::has_call);
}

std::optional<Verdict> blame_absence(const Waiter& waiter, std::vector<int> awaited) {
  const pb::Record& record = *waiter.record;
  std::erase_if(awaited, [&](int number) {
    const pb::Rank* rank = find_rank(record, number);
    return rank != nullptr && is_busy(*rank);
  });
  if (awaited.empty()) return std::nullopt;
  const pb::Wait& wait = *waiter.wait;
  const char* has = awaited.size() == 1 ? "has" : "have";
  const std::string text =
      wait.has_call() ? fmt::format("{} {} not entered {}; the others have waited {:.0f} s",
                                    name_ranks(record, awaited), has, name_call(wait), wait.idle_seconds())
                      : fmt::format("{} {} not answered rank {}'s {} for {:.0f} s", name_ranks(record, awaited), has,
                                    waiter.rank->rank(), wait.text(), wait.idle_seconds());
  return Verdict{"late_rank", text, awaited};
}

// Every rank waits for the one before it, so the link that is stuck is one of those that have been idle longest.
std::optional<Verdict> blame_links(const Waiter& waiter) {
  const pb::Record& record = *waiter.record;
  const auto is_moving = [&](const pb::Rank& rank) {
    return is_busy(rank) && longest_wait(record, rank).wait == nullptr;
  };
  if (std::ranges::any_of(record.ranks(), is_moving)) return std::nullopt;
  std::vector<std::string> links;
  for (const pb::Link& link : waiter.wait->links()) {
    links.push_back(name_ranks(record, {static_cast<int>(link.peer())}) +
                    (link.way().empty() ? "" : " over " + link.way()));
  }
  return Verdict{"stuck",
                 fmt::format("no byte has moved for {:.0f} s between {} and {}, in {}", waiter.wait->idle_seconds(),
                             name_ranks(record, {static_cast<int>(waiter.rank->rank())}),
                             links.empty() ? "any rank" : join(links), name_call(*waiter.wait))};
}

bool are_counterparts(const Waiter& one, const Waiter& other) {
  return one.record->job() == other.record->job() && !one.wait->has_call() && !other.wait->has_call() &&
         one.wait->text().starts_with("send") != other.wait->text().starts_with("send");
}

std::optional<Verdict> blame_cycle(const pb::Record& record, std::span<const Waiter> cycle) {
  if (cycle.size() == 2 && are_counterparts(cycle[0], cycle[1])) return blame_links(cycle[0]);
  std::vector<std::string> steps;
  std::set<int> ranks;
  for (const Waiter& waiter : cycle) {
    const bool is_own = waiter.record->job() == record.job();
    steps.push_back(fmt::format("rank {} waits in {} of communicator {} for {}", waiter.rank->rank(),
                                name_call(*waiter.wait), waiter.record->job(), describe_ranks(awaited_by(waiter))));
    if (is_own) ranks.insert(static_cast<int>(waiter.rank->rank()));
  }
  return Verdict{"deadlock", "ranks wait for each other: " + join(steps, "; "), {ranks.begin(), ranks.end()}};
}

}  // namespace

// Follows the longest wait from rank to rank, until one that does not wait or one that has been seen.
std::optional<Verdict> find_hang(const pb::Record& record, std::span<const pb::Record> others) {
  if (std::optional<Verdict> blocked = find_blocked_thread(record)) return blocked;
  std::vector<Waiter> chain;
  for (const pb::Rank& rank : record.ranks()) {
    const Waiter waiter = longest_wait(record, rank);
    if (waiter.wait == nullptr) continue;
    if (chain.empty() || weight_of(*waiter.wait) > weight_of(*chain[0].wait)) chain = {waiter};
  }
  while (!chain.empty()) {
    const Waiter waiter = chain.back();
    const std::vector<int> awaited = awaited_by(waiter);
    if (awaited.empty()) return waiter.wait->has_call() ? blame_links(waiter) : std::nullopt;
    std::vector<int> free;
    Waiter next;
    for (const int number : awaited) {
      const pb::Rank* rank = find_rank(*waiter.record, number);
      const Waiter found = rank != nullptr ? find_wait_of_process(*waiter.record, *rank, others) : Waiter{};
      found.wait == nullptr ? free.push_back(number) : void(next = found);
    }
    if (!free.empty()) {
      std::optional<Verdict> verdict = blame_absence(waiter, free);
      if (!verdict || waiter.record->job() == record.job()) return verdict;
      return Verdict{verdict->kind, fmt::format("in communicator {}, {}", waiter.record->job(), verdict->text)};
    }
    const auto seen = std::ranges::find(chain, next.wait, &Waiter::wait);
    if (seen != chain.end()) return blame_cycle(record, {seen, chain.end()});
    chain.push_back(next);
  }
  return find_all_receiving(record);
}

}  // namespace shunt::observe
