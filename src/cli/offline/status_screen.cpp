#include "offline/status_screen.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/text.hpp"
#include "observe/format.hpp"
#include "observe/verdict.hpp"
#include "terminal/json.hpp"

namespace shunt::cli {
namespace {

namespace seen = observe::pb;

constexpr std::size_t kMostHosts = 6;
constexpr int kMostDecisions = 3;
constexpr std::size_t kMostOthers = 5;

struct HostRates {
  std::string host;
  std::vector<double> rails;  ///< In bytes a second, sent.
  double shared_memory = 0;
};

struct Subject {
  const seen::Record* record = nullptr;
  observe::Verdict verdict;
  std::vector<HostRates> rates;

  /// The rank that speaks for all.
  [[nodiscard]] const seen::Rank& speaker() const {
    const seen::Rank* first = observe::first_present(*record);
    return first != nullptr ? *first : seen::Rank::default_instance();
  }
};

std::vector<HostRates> measure_rates(const seen::Record& record, const Scene& before) {
  const auto earlier = std::ranges::find(before.records, record.job(), &seen::Record::job);
  if (earlier == before.records.end()) return {};
  std::vector<HostRates> rates;
  for (const seen::Rank& rank : record.ranks()) {
    const seen::Rank* then = observe::find_rank(*earlier, rank.rank());
    if (then == nullptr || then->time() == 0 || rank.time() <= then->time() || then->rails_size() != rank.rails_size())
      continue;
    const auto known = std::ranges::find(rates, rank.host(), &HostRates::host);
    HostRates& host = known != rates.end() ? *known : rates.emplace_back(HostRates{rank.host()});
    const double seconds = rank.time() - then->time();
    host.rails.resize(std::max<std::size_t>(host.rails.size(), rank.rails_size()));
    for (int rail = 0; rail < rank.rails_size(); ++rail)
      host.rails[rail] += (rank.rails(rail).bytes() - then->rails(rail).bytes()) / seconds;
    host.shared_memory += (rank.shared_memory_bytes() - then->shared_memory_bytes()) / seconds;
  }
  return rates;
}

/// Those with something wrong first, unless their program has left them behind.
std::vector<Subject> examine(const Scene& scene, const Scene& before) {
  std::vector<Subject> subjects;
  for (const seen::Record& record : scene.records) {
    if (std::ranges::count(scene.chosen, record.job()) == 0) continue;
    subjects.push_back({&record, observe::judge(record, scene.records), measure_rates(record, before)});
  }
  std::ranges::stable_partition(subjects, [](const Subject& subject) { return subject.verdict.kind != "healthy"; });
  std::ranges::stable_partition(
      subjects, [&](const Subject& subject) { return !observe::is_left_behind(*subject.record, scene.records); });
  return subjects;
}

std::string explain_plan(const seen::Rank& rank) {
  const std::string reason = rank.plans().empty() ? "" : rank.plans().rbegin()->reason();
  return reason.empty() || rank.why().empty() ? reason + rank.why() : reason + "; " + rank.why();
}

std::string row(std::string_view title, const std::string& text) { return fmt::format("{:<9}{}", title, text); }

std::string describe_calls(const Subject& subject) {
  std::map<std::uint64_t, std::vector<int>> by_count;
  for (const seen::Rank& rank : subject.record->ranks()) {
    if (rank.absence().empty())
      by_count[rank.completed() + rank.completed_on_device()].push_back(static_cast<int>(rank.rank()));
  }
  if (by_count.empty()) return "unknown";
  const auto& [fewest, slowest] = *by_count.begin();
  std::string text = fmt::format("{} completed", by_count.rbegin()->first);
  if (by_count.size() > 1) text += fmt::format(", but {} by {}", fewest, describe_ranks(slowest));
  const seen::Rank& rank = subject.speaker();
  if (rank.calls().empty()) return text;
  const seen::Call& call = *rank.calls().rbegin();
  return text + (call.has_seconds() ? fmt::format("; the latest, {}, took {:.3g} ms", call.text(), 1e3 * call.seconds())
                                    : fmt::format("; rank {} has been in {} for {:.3g} s", rank.rank(), call.text(),
                                                  rank.time() - call.start()));
}

void add_plan(const seen::Rank& rank, std::vector<std::string>& lines) {
  if (rank.schedule().empty()) return;
  const std::string since = rank.plans().empty() ? "" : ", since " + observe::clock_time(rank.plans().rbegin()->time());
  lines.push_back(row("Plan", fmt::format("{}{}; the latest call ran {}", rank.epoch(), since, rank.schedule())));
  if (const std::string why = explain_plan(rank); !why.empty()) lines.push_back(row("Why", why));
  std::string numbers = fmt::format("{:<12}", "VT");
  std::string shares = fmt::format("{:<12}", "  share");
  std::string stalls = fmt::format("{:<12}", "  stall, ms");
  for (int index = 0; index < rank.lanes_size(); ++index) {
    const seen::Lane& lane = rank.lanes(index);
    numbers += fmt::format("{:>7}", index);
    shares += fmt::format("{:>6.0f}%", 100 * lane.share());
    stalls += lane.has_stall_seconds() ? fmt::format("{:>7.1f}", 1e3 * lane.stall_seconds()) : "      -";
  }
  lines.insert(lines.end(), {"", numbers, shares, stalls});
}

/// A large job shows the hosts with the slowest rails.
void add_rates(const Subject& subject, std::vector<std::string>& lines) {
  std::vector<HostRates> hosts = subject.rates;
  if (hosts.empty()) return;
  const std::size_t hidden = hosts.size() - std::min(hosts.size(), kMostHosts);
  const auto slowest = [](const HostRates& host) { return host.rails.empty() ? 0 : std::ranges::min(host.rails); };
  if (hidden > 0) std::ranges::stable_sort(hosts, {}, slowest);
  hosts.resize(hosts.size() - hidden);
  std::size_t width = 12;
  for (const HostRates& host : hosts) width = std::max(width, host.host.size() + 2);
  std::string header = fmt::format("{:<{}}", "Sent, MB/s", width);
  for (const seen::Rail& rail : subject.speaker().rails()) header += fmt::format(" {:>10}", rail.name());
  lines.insert(lines.end(), {"", header + "     memory"});
  for (const HostRates& host : hosts) {
    std::string line = fmt::format("  {:<{}}", host.host, width - 2);
    for (const double rate : host.rails) line += fmt::format(" {:>10.1f}", rate / 1e6);
    lines.push_back(line + fmt::format(" {:>10.1f}", host.shared_memory / 1e6));
  }
  if (hidden > 0) lines.push_back(fmt::format("  and {} hosts with no slower rail", hidden));
}

void add_decisions(const seen::Rank& rank, std::vector<std::string>& lines) {
  if (!rank.decisions().empty()) lines.emplace_back();
  for (int index = std::max(0, rank.decisions_size() - kMostDecisions); index < rank.decisions_size(); ++index) {
    const seen::Decision& decision = rank.decisions(index);
    lines.push_back(fmt::format("{} {}: {}", observe::clock_time(decision.time()), decision.kind(), decision.text()));
  }
}

std::string describe_communicator(const seen::Record& record) {
  return fmt::format("{} of {} rank{}", record.job(), record.size(), record.size() == 1 ? "" : "s");
}

void add_subject(const Subject& subject, bool is_live, std::vector<std::string>& lines) {
  const seen::Record& record = *subject.record;
  const std::string time = observe::clock_time(observe::time_of(record));
  const std::string source = is_live ? "" : fmt::format(", as {} of them recorded it at {}", record.ranks_size(), time);
  lines.push_back(fmt::format("Communicator {}{}", describe_communicator(record), source));
  lines.push_back(row("Verdict", subject.verdict.text));
  lines.push_back(row("Calls", describe_calls(subject)));
  add_plan(subject.speaker(), lines);
  add_rates(subject, lines);
  add_decisions(subject.speaker(), lines);
}

Json lane_to_json(const seen::Lane& lane) {
  return Json::object(
      {{"share", lane.share()}, {"stall_seconds", lane.has_stall_seconds() ? Json(lane.stall_seconds()) : Json()}});
}

Json rates_to_json(const HostRates& host) {
  return Json::object(
      {{"host", host.host}, {"rail_bytes_per_s", host.rails}, {"shared_memory_bytes_per_s", host.shared_memory}});
}

Json rank_to_json(const seen::Rank& rank) {
  const bool answered = rank.absence().empty();
  return Json::object({{"rank", rank.rank()},
                       {"host", rank.host()},
                       {"pid", rank.pid() != 0 ? Json(rank.pid()) : Json()},
                       {"absence", answered ? Json() : Json(rank.absence())},
                       {"completed", answered ? Json(rank.completed() + rank.completed_on_device()) : Json()}});
}

Json subject_to_json(const Subject& subject) {
  const seen::Rank& rank = subject.speaker();
  const observe::Verdict& verdict = subject.verdict;
  return Json::object(
      {{"name", subject.record->job()},
       {"size", subject.record->size()},
       {"verdict", Json::object({{"kind", verdict.kind}, {"text", verdict.text}, {"ranks", verdict.ranks}})},
       {"epoch", rank.epoch()},
       {"schedule", rank.schedule()},
       {"why", explain_plan(rank)},
       {"vts", Json::array(rank.lanes(), lane_to_json)},
       {"rails", Json::array(rank.rails(), [](const seen::Rail& rail) { return Json(rail.name()); })},
       {"rates", Json::array(subject.rates, rates_to_json)},
       {"ranks", Json::array(subject.record->ranks(), rank_to_json)}});
}

}  // namespace

std::string render_text(const Scene& scene, const Scene& before) {
  const std::vector<Subject> subjects = examine(scene, before);
  std::vector<std::string> lines;
  if (!scene.remark.empty()) lines.push_back(scene.remark + (subjects.empty() ? "" : "; this is the latest record"));
  if (subjects.empty()) return join(lines, "\n");
  add_subject(subjects.front(), scene.is_live, lines);
  if (subjects.size() > 1) lines.insert(lines.end(), {"", "Other communicators, which --communicator shows:"});
  for (std::size_t index = 1; index < std::min(subjects.size(), kMostOthers + 1); ++index) {
    lines.push_back(
        fmt::format("  {}: {}", describe_communicator(*subjects[index].record), subjects[index].verdict.text));
  }
  if (subjects.size() > kMostOthers + 1)
    lines.push_back(fmt::format("  and {} more; --json lists all", subjects.size() - kMostOthers - 1));
  return join(lines, "\n");
}

std::string render_json(const Scene& scene, const Scene& before) {
  return Json::object(
             {{"live", scene.is_live}, {"communicators", Json::array(examine(scene, before), subject_to_json)}})
      .text();
}

}  // namespace shunt::cli
