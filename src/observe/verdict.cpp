#include "observe/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "observe/format.hpp"
#include "observe/lateness.hpp"
#include "observe/waiting.hpp"

namespace shunt::observe {
namespace {

std::vector<int> ranks_with(const pb::Record& record, std::string_view absence) {
  std::vector<int> ranks;
  for (const pb::Rank& rank : record.ranks()) {
    if (rank.absence() == absence) ranks.push_back(static_cast<int>(rank.rank()));
  }
  return ranks;
}

/// A rank that fails takes others with it, whose errors then blame it. So an error that blames nobody is the cause, and
/// else the first.
const pb::Failure* first_failure(const pb::Record& record) {
  const auto order = [](const pb::Failure& failure) { return std::pair(failure.code() == "remote", failure.time()); };
  const pb::Failure* first = nullptr;
  for (const pb::Rank& rank : record.ranks()) {
    if (!rank.has_failure() || rank.failure().code() == "aborted") continue;
    if (first == nullptr || order(rank.failure()) < order(*first)) first = &rank.failure();
  }
  return first;
}

/// The ranks that follow the first `lead` in `text`, as in "rank 2" or "ranks 0-1, 5".
std::vector<int> ranks_after(std::string_view text, std::string_view lead, std::uint32_t size) {
  const std::size_t start = text.find(lead);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + lead.size());
  if (text.starts_with('s')) text.remove_prefix(1);
  std::set<int> ranks;
  for (const std::string& part : split(text.substr(0, text.find_first_not_of("0123456789-, ")), ",")) {
    const std::size_t dash = part.find('-');
    const std::int64_t first = parse_integer(part.substr(0, dash)).value_or(size);
    const std::int64_t last = dash == std::string::npos ? first : parse_integer(part.substr(dash + 1)).value_or(first);
    for (std::int64_t rank = first; rank <= last && rank < size; ++rank) ranks.insert(static_cast<int>(rank));
  }
  return {ranks.begin(), ranks.end()};
}

/// All that the text names, but for a last group that outnumbers each other.
std::vector<int> odd_ranks(std::string_view text, std::uint32_t size) {
  text = text.substr(0, text.find(';'));
  std::vector<std::vector<int>> groups;
  for (std::size_t at = text.find(" rank"); at != std::string_view::npos; at = text.find(" rank", at + 1)) {
    groups.push_back(ranks_after(text.substr(at), " rank", size));
  }
  const auto is_as_many = [&](const std::vector<int>& group) { return group.size() >= groups.back().size(); };
  if (!groups.empty() && std::ranges::count_if(groups, is_as_many) == 1) groups.pop_back();
  std::set<int> ranks;
  for (const std::vector<int>& group : groups) ranks.insert(group.begin(), group.end());
  return {ranks.begin(), ranks.end()};
}

std::optional<Verdict> find_frozen_rank(const pb::Record& record) {
  if (const std::vector<int> ranks = ranks_with(record, "stopped"); !ranks.empty()) {
    return Verdict{"frozen_rank", "a signal or a debugger has stopped " + name_ranks(record, ranks), ranks};
  }
  const std::vector<int> ranks = ranks_with(record, "frozen");
  if (ranks.empty()) return std::nullopt;
  return Verdict{"frozen_rank", name_ranks(record, ranks) + " must be frozen: the host answers, but not the process",
                 ranks};
}

// Only an error's text travels between ranks, so that is what tells the ranks at fault.
std::optional<Verdict> find_failure(const pb::Record& record) {
  const pb::Failure* failure = first_failure(record);
  if (failure == nullptr) return std::nullopt;
  const std::string& cause = failure->text();
  const std::string text = fmt::format("{} (at {})", cause, clock_time(failure->time()));
  const auto has = [&](std::string_view part) { return cause.find(part) != std::string::npos; };
  if (has("ranks differ in")) return Verdict{"mismatch", text, odd_ranks(cause, record.size())};
  if (has(" died or was cut off")) return Verdict{"dead_rank", text, ranks_after(cause, "rank", record.size())};
  if (has(" lost its connection to rank") && !has("has been cut")) {
    return Verdict{"dead_rank", text, ranks_after(cause, " lost its connection to rank", record.size())};
  }
  const std::optional<Verdict> frozen = failure->code() == "timed_out" ? find_frozen_rank(record) : std::nullopt;
  return frozen ? Verdict{frozen->kind, frozen->text + "; " + text, frozen->ranks} : Verdict{"failed", text};
}

std::optional<Verdict> find_abort(const pb::Record& record) {
  const auto has_aborted = [](const pb::Rank& rank) { return rank.has_failure(); };
  const auto first = std::ranges::find_if(record.ranks(), has_aborted);
  if (first == record.ranks().end()) return std::nullopt;
  const std::vector ranks{static_cast<int>(first->rank())};
  return Verdict{"failed",
                 fmt::format("{} aborted at {}", name_ranks(record, ranks), clock_time(first->failure().time()))};
}

// A goodbye travels along the control tree, so once ranks have left only a rank's neighbours there are sure to hear it.
std::optional<Verdict> find_dead_rank(const pb::Record& record) {
  std::set<std::uint32_t> departed;
  for (const pb::Rank& rank : record.ranks()) departed.insert(rank.departed().begin(), rank.departed().end());
  const auto is_present = [&](std::uint32_t number) {
    const pb::Rank* rank = find_rank(record, number);
    return rank != nullptr && rank->absence().empty();
  };
  std::vector<int> gone = ranks_with(record, "gone");
  std::erase_if(gone, [&](std::uint32_t rank) {
    const bool was_watched =
        (rank > 0 && is_present((rank - 1) / 2)) || is_present(2 * rank + 1) || is_present(2 * rank + 2);
    return departed.contains(rank) || (!departed.empty() && !was_watched);
  });
  if (gone.empty() || first_present(record) == nullptr) return std::nullopt;
  return Verdict{"dead_rank", name_ranks(record, gone) + " died", gone};
}

std::optional<Verdict> find_unreachable_rank(const pb::Record& record) {
  const std::vector<int> ranks = ranks_with(record, "unreachable");
  if (ranks.empty()) return std::nullopt;
  std::set<std::string> reached;
  for (const pb::Rank& rank : record.ranks()) {
    if (rank.absence() != "unreachable") reached.insert(rank.host());
  }
  const char* cause =
      reached.size() > 1 ? "the host is down or cut off" : "nor does any other host, so this one may be cut off";
  return Verdict{"dead_rank", fmt::format("no address of {} answers: {}", name_ranks(record, ranks), cause), ranks};
}

std::optional<Verdict> find_bad_nic(const pb::Record& record) {
  const pb::Rank* witness = first_present(record);
  if (witness == nullptr || witness->blame().text().empty()) return std::nullopt;
  const pb::Blame& blame = witness->blame();
  return Verdict{blame.speed() == 0 ? "dead_nic" : "slow_nic",
                 fmt::format("{} since {}", blame.text(), clock_time(blame.since())),
                 blame.has_rank() ? std::vector{static_cast<int>(blame.rank())} : std::vector<int>()};
}

}  // namespace

Verdict judge(const pb::Record& record, std::span<const pb::Record> others) {
  std::optional<Verdict> verdict = find_failure(record);
  if (!verdict) verdict = find_dead_rank(record);
  if (!verdict) verdict = find_frozen_rank(record);
  if (!verdict) verdict = find_unreachable_rank(record);
  if (!verdict) verdict = find_abort(record);
  if (!verdict) verdict = find_hang(record, others);
  if (!verdict) verdict = find_bad_nic(record);
  if (!verdict) verdict = find_late_rank(record);
  return verdict.value_or(
      Verdict{"healthy", first_present(record) != nullptr ? "nothing is wrong" : "all ranks have ended"});
}

bool is_left_behind(const pb::Record& record, std::span<const pb::Record> others) {
  const auto failed = std::ranges::find_if(record.ranks(), &pb::Rank::has_failure);
  if (failed == record.ranks().end()) return false;
  const auto has_gone_on = [&](const pb::Rank& twin) {
    return twin.pid() == failed->pid() && twin.host() == failed->host() && !twin.calls().empty() &&
           twin.calls().rbegin()->start() > failed->failure().time();
  };
  return std::ranges::any_of(others, [&](const pb::Record& other) {
    return other.job() != record.job() && std::ranges::any_of(other.ranks(), has_gone_on);
  });
}

std::string name_ranks(const pb::Record& record, const std::vector<int>& ranks) {
  std::set<std::string> hosts;
  for (const int rank : ranks) {
    if (const pb::Rank* known = find_rank(record, rank)) hosts.insert(known->host());
  }
  if (hosts.empty()) return describe_ranks(ranks);
  return fmt::format("{} on {}", describe_ranks(ranks),
                     hosts.size() == 1 ? *hosts.begin() : fmt::format("{} hosts", hosts.size()));
}

const pb::Rank* find_rank(const pb::Record& record, std::uint32_t rank) {
  const auto found = std::partition_point(record.ranks().begin(), record.ranks().end(),
                                          [&](const pb::Rank& known) { return known.rank() < rank; });
  return found != record.ranks().end() && found->rank() == rank ? &*found : nullptr;
}

const pb::Rank* first_present(const pb::Record& record) {
  const auto found = std::ranges::find_if(record.ranks(), [](const pb::Rank& rank) { return rank.absence().empty(); });
  return found != record.ranks().end() ? &*found : nullptr;
}

}  // namespace shunt::observe
