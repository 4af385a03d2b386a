#include "offline/report/link_map.hpp"

#include <fmt/core.h>

#include <array>
#include <map>
#include <set>
#include <span>

#include "offline/report/units.hpp"
#include "wire/program.hpp"

namespace shunt::cli::reporting {
namespace {

constexpr std::size_t kMostMapRows = 48;
constexpr std::size_t kLeastBands = 4;

struct MappedHost {
  std::string name;
  std::set<std::uint32_t> ranks;  ///< With those that only a finding names.
  bool is_at_fault = false;
};

std::vector<std::uint32_t> ends_of(const recorded::Finding& finding) {
  std::vector<std::uint32_t> ends;
  if (finding.has_from()) ends.push_back(finding.from());
  if (finding.has_to()) ends.push_back(finding.to());
  return ends;
}

/// In the order of their ranks. A rank whose host is not known stands for one.
std::vector<MappedHost> list_hosts(const Subject& subject) {
  std::map<std::uint32_t, bool> is_named_by_finding;
  for (const recorded::Rank& rank : subject.record.ranks()) is_named_by_finding[rank.rank()] = false;
  for (const Condition& condition : subject.conditions) {
    for (const recorded::Finding& finding : condition.findings) {
      for (const std::uint32_t rank : ends_of(finding)) is_named_by_finding[rank] = true;
    }
  }
  std::vector<MappedHost> hosts;
  std::map<std::string, std::size_t> places;
  for (const auto& [number, is_at_fault] : is_named_by_finding) {
    const recorded::Rank* rank = observe::find_rank(subject.record, number);
    const std::string name = rank != nullptr && !rank->host().empty() ? rank->host() : fmt::format("rank {}", number);
    const auto [place, is_new] = places.emplace(name, hosts.size());
    if (is_new) hosts.push_back({name});
    hosts[place->second].ranks.insert(number);
    hosts[place->second].is_at_fault |= is_at_fault;
  }
  return hosts;
}

std::vector<std::string> name_rails(const Subject& subject) {
  std::vector<std::string> names;
  const auto extend_to = [&](std::size_t count) {
    while (names.size() < std::min<std::size_t>(count, wire::kMaxRails)) {
      names.push_back(fmt::format("rail {}", names.size()));
    }
  };
  for (const recorded::Rank& rank : subject.record.ranks()) {
    for (int rail = static_cast<int>(names.size()); rail < std::min(rank.rails_size(), wire::kMaxRails); ++rail) {
      names.push_back(rank.rails(rail).name());
    }
    for (const recorded::Sample& sample : rank.samples()) extend_to(sample.rail_bytes_size());
  }
  for (const Condition& condition : subject.conditions) {
    for (const recorded::Finding& finding : condition.findings) extend_to(std::size_t{finding.rail()} + 1);
  }
  return names;
}

/// Hosts at fault keep rows of their own, since a mean would hide them.
std::vector<std::vector<const MappedHost*>> group_hosts(const std::vector<MappedHost>& hosts, std::size_t most) {
  std::vector<std::vector<const MappedHost*>> groups;
  std::vector<const MappedHost*> rest;
  for (const MappedHost& host : hosts) {
    const bool stands_alone = hosts.size() <= most || (host.is_at_fault && groups.size() + 1 < most);
    stands_alone ? groups.push_back({&host}) : rest.push_back(&host);
  }
  const std::size_t bands = std::min(most - groups.size(), kLeastBands);
  const std::size_t first = groups.size();
  for (std::size_t index = 0; index < rest.size(); ++index) {
    groups.resize(first + index * bands / rest.size() + 1);
    groups.back().push_back(rest[index]);
  }
  return groups;
}

/// The bytes between two samples are spread evenly over their time.
void add_rank_rates(std::span<std::optional<double>> rates, const recorded::Rank& rank, int rail,
                    const TimeAxis& axis) {
  for (int index = 1; index < rank.samples_size(); ++index) {
    const recorded::Sample& before = rank.samples(index - 1);
    const recorded::Sample& after = rank.samples(index);
    if (rail >= std::min(before.rail_bytes_size(), after.rail_bytes_size())) continue;
    const double bytes = bounded(after.rail_bytes(rail) - before.rail_bytes(rail));
    axis.spread({before.time(), after.time()}, kMapColumns, [&](int column, double part) {
      rates[column] = rates[column].value_or(0) + rate_of(part * bytes, axis.length() / kMapColumns);
    });
  }
}

std::vector<std::optional<double>> mean_rates(const recorded::Record& record, std::span<const MappedHost* const> hosts,
                                              int rail, const TimeAxis& axis) {
  std::vector<std::optional<double>> means(kMapColumns);
  std::array<int, kMapColumns> counts{};
  for (const MappedHost* host : hosts) {
    std::array<std::optional<double>, kMapColumns> rates{};
    for (const std::uint32_t number : host->ranks) {
      if (const recorded::Rank* rank = observe::find_rank(record, number)) add_rank_rates(rates, *rank, rail, axis);
    }
    for (int column = 0; column < kMapColumns; ++column) {
      if (!rates[column]) continue;
      const double mean = means[column].value_or(0);
      means[column] = mean + (*rates[column] - mean) / ++counts[column];
    }
  }
  return means;
}

/// A finding that names no rank is about the whole rail.
bool concerns(const recorded::Finding& finding, const std::set<std::uint32_t>& ranks) {
  const std::vector<std::uint32_t> ends = ends_of(finding);
  return ends.empty() || std::ranges::any_of(ends, [&](std::uint32_t rank) { return ranks.contains(rank); });
}

std::vector<LinkFault> find_link_faults(const std::vector<Condition>& conditions, const std::set<std::uint32_t>& ranks,
                                        std::uint32_t rail, const TimeAxis& axis) {
  std::vector<LinkFault> faults;
  for (std::size_t index = 0; index < conditions.size(); ++index) {
    std::optional<double> speed;
    for (const recorded::Finding& finding : conditions[index].findings) {
      if (finding.rail() == rail && concerns(finding, ranks)) speed = std::min(speed.value_or(1), finding.speed());
    }
    if (!speed) continue;
    const Period period{conditions[index].time,
                        index + 1 < conditions.size() ? conditions[index + 1].time : axis.time_at(1)};
    const bool continues = !faults.empty() && faults.back().is_dead == (speed == 0) &&
                           axis.x_at(period.start) - axis.x_at(faults.back().period.end) < 1;
    if (continues) {
      faults.back().period.end = period.end;
    } else if (faults.size() < kMapColumns) {
      faults.push_back({period, speed == 0, conditions[index].text});
    }
  }
  return faults;
}

HostBand make_band(const Subject& subject, std::span<const MappedHost* const> hosts, int rails, const TimeAxis& axis) {
  std::set<std::uint32_t> ranks;
  for (const MappedHost* host : hosts) ranks.insert(host->ranks.begin(), host->ranks.end());
  HostBand band{hosts.front()->name, hosts.front()->name};
  if (hosts.size() > 1) {
    band = {show_count(hosts.size(), "host"), fmt::format("mean of {} to {}", hosts.front()->name, hosts.back()->name)};
  }
  for (int rail = 0; rail < rails; ++rail) {
    band.rows.push_back(
        {mean_rates(subject.record, hosts, rail, axis), find_link_faults(subject.conditions, ranks, rail, axis)});
  }
  return band;
}

}  // namespace

LinkMap map_links(const Subject& subject, const TimeAxis& axis) {
  LinkMap map{name_rails(subject)};
  if (map.rails.empty()) return map;
  const std::vector<MappedHost> hosts = list_hosts(subject);
  for (const auto& group : group_hosts(hosts, std::max(kMostMapRows / map.rails.size(), kLeastBands))) {
    map.bands.push_back(make_band(subject, group, static_cast<int>(map.rails.size()), axis));
    map.has_means |= group.size() > 1;
  }
  return map;
}

}  // namespace shunt::cli::reporting
