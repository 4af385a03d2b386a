#include "offline/topo_network.hpp"

#include <cmath>

#include "base/text.hpp"
#include "fabric/cabling.hpp"
#include "terminal/output.hpp"

namespace shunt::cli {
namespace {

void print_network_row(std::string_view label, const std::string& value) { print_line("  {:<18}{}", label, value); }

/// "384: 128 with 128 ports, 256 with 192 ports".
template <typename Key>
std::string describe_tally(std::uint64_t total, const std::map<Key, std::uint64_t>& counts, std::string_view link,
                           std::string_view unit) {
  constexpr std::size_t kMostKinds = 8;
  std::vector<std::string> parts;
  for (const auto& [key, count] : counts) {
    if (parts.size() < kMostKinds) parts.push_back(fmt::format("{} {} {} {}", count, link, key, unit));
  }
  return fmt::format("{}{}{}{}", total, parts.empty() ? "" : ": ", join(parts),
                     counts.size() > kMostKinds ? ", ..." : "");
}

template <typename Key>
Json tally_to_json(const std::map<Key, std::uint64_t>& counts, std::string_view key_name, std::string_view count_name) {
  return Json::array(counts, [&](const auto& entry) {
    return Json::object({{key_name, entry.first}, {count_name, entry.second}});
  });
}

std::string describe_dollars(double dollars) {
  std::string digits = fmt::format("{:.0f}", dollars);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return fmt::format("${}", digits);
}

}  // namespace

NetworkSummary::NetworkSummary(const fabric::Fabric& fabric, const std::optional<fabric::Prices>& prices)
    : gpus_(fabric.gpus().size()),
      hardware_(fabric::count_hardware(fabric)),
      distances_(fabric::measure_distances(fabric::Graph(fabric::network_of(fabric), fabric::all_gpus(fabric)))),
      bill_(fabric::make_bill(hardware_, prices.value_or(fabric::Prices{}))),
      assumes_prices_(!prices) {
  const std::vector<std::uint64_t> ports = fabric::count_ports(fabric);
  for (std::size_t node = 0; node < ports.size(); ++node) {
    if (fabric::is_network_switch(fabric.nodes()[node])) ++switches_by_ports_[ports[node]];
  }
  for (const fabric::Bundle& bundle : fabric::list_bundles(fabric)) {
    cables_by_gbits_[std::round(bundle.gbytes_per_s * 8e6) / 1e6] += bundle.cables;
  }
}

Json NetworkSummary::to_json() const {
  return Json::object({{"switches", hardware_.switches},
                       {"switches_by_ports", tally_to_json(switches_by_ports_, "ports", "switches")},
                       {"switch_ports", hardware_.switch_ports},
                       {"nic_ports", hardware_.nic_ports},
                       {"cables", hardware_.cables()},
                       {"cables_by_rate", tally_to_json(cables_by_gbits_, "gbits_per_s", "cables")},
                       {"diameter", has_paths() ? Json(distances_.diameter) : Json()},
                       {"mean_path_length", has_paths() ? Json(distances_.mean) : Json()},
                       {"joined_pairs", distances_.joined},
                       {"path_sources", distances_.sources},
                       {"cost", Json::object({{"total", bill_.total()},
                                              {"switches", bill_.switches},
                                              {"cables", bill_.cables},
                                              {"nics", bill_.nics},
                                              {"prices", assumes_prices_ ? "assumed" : "given"}})}});
}

void NetworkSummary::print() const {
  if (hardware_.switches == 0 && hardware_.cables() == 0) return;
  print_line("the network, without what is inside the hosts:");
  print_network_row("switches", describe_tally(hardware_.switches, switches_by_ports_, "with", "ports"));
  print_network_row("ports", fmt::format("{} on switches, {} on NICs", hardware_.switch_ports, hardware_.nic_ports));
  print_network_row("cables", describe_tally(hardware_.cables(), cables_by_gbits_, "of", "Gbit/s"));
  if (has_paths()) print_paths();
  print_network_row("cost", fmt::format("{}: switches {}, cables {}, NICs {}", describe_dollars(bill_.total()),
                                        describe_dollars(bill_.switches), describe_dollars(bill_.cables),
                                        describe_dollars(bill_.nics)));
  if (assumes_prices_) print_network_row("prices", "assumptions, not quotations; give your own with --prices");
}

void NetworkSummary::print_paths() const {
  std::string scope;
  if (distances_.joined < 1) scope += fmt::format(", for the {:.3g}% of pairs that it joins", 100 * distances_.joined);
  if (distances_.sources < gpus_) scope += fmt::format(", from a sample of {} GPUs", distances_.sources);
  print_network_row("diameter", fmt::format("{} links{}", distances_.diameter, scope));
  print_network_row("mean path length", fmt::format("{:.5f} links{}", distances_.mean, scope));
}

}  // namespace shunt::cli
