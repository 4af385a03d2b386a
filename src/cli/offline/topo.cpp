#include "offline/topo.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "document/file.hpp"
#include "document/unicode.hpp"
#include "fabric/distances.hpp"
#include "fabric/nccl_topology.hpp"
#include "fabric/rates.hpp"
#include "fabric/router.hpp"
#include "offline/topo_network.hpp"
#include "terminal/json.hpp"
#include "terminal/output.hpp"
#include "terminal/words.hpp"

namespace shunt::cli {
namespace {

struct Summary {
  std::size_t gpus = 0;
  std::size_t switches = 0;
  std::size_t hosts = 0;
  std::size_t rails = 0;
  std::vector<std::string> dead_links;
  std::optional<fabric::Distances> distances;  ///< If it is connected,
  std::optional<std::string> cut;              ///< and if not.
};

Summary summarise(const fabric::Fabric& fabric) {
  Summary summary{.gpus = fabric.gpus().size(),
                  .switches = fabric.nodes().size() - fabric.gpus().size(),
                  .hosts = std::ranges::max(fabric::number_hosts(fabric)) + 1};
  std::set<std::uint32_t> rails;
  for (std::uint32_t index = 0; index < fabric.links().size(); ++index) {
    const fabric::Link& link = fabric.links()[index];
    if (link.rail) rails.insert(*link.rail);
    if (link.gbytes_per_s == 0) summary.dead_links.push_back(fabric.describe_link(index));
  }
  summary.rails = rails.size();
  const fabric::Graph graph(fabric, fabric::all_gpus(fabric));
  try {
    fabric::check_connected(fabric, graph);
    summary.distances = fabric::measure_distances(graph);
  } catch (const Error& error) {
    summary.cut = error.what();
  }
  return summary;
}

Json to_json(const fabric::Fabric& fabric, const Summary& summary, const NetworkSummary& network) {
  const auto& distances = summary.distances;
  return Json::object({{"name", fabric.name()},
                       {"gpus", summary.gpus},
                       {"switches", summary.switches},
                       {"hosts", summary.hosts},
                       {"rails", summary.rails},
                       {"links", fabric.links().size()},
                       {"dead_links", summary.dead_links},
                       {"connected", distances.has_value()},
                       {"cut", summary.cut},
                       {"diameter", distances ? Json(distances->diameter) : Json()},
                       {"mean_path_length", distances ? Json(distances->mean) : Json()},
                       {"path_sources", distances ? Json(distances->sources) : Json()},
                       {"network", network.to_json()}});
}

std::string list_some(std::vector<std::string> names) {
  constexpr std::size_t kMostNamed = 8;
  const bool has_more = names.size() > kMostNamed;
  if (has_more) names.resize(kMostNamed);
  return join(names) + (has_more ? ", ..." : "");
}

void print_summary(const fabric::Fabric& fabric, const Summary& summary) {
  const auto row = [](std::string_view label, const auto& value) { print_line("{:<18}{}", label, value); };
  if (!fabric.name().empty()) row("name", fabric.name());
  row("GPUs", summary.gpus);
  row("switches", summary.switches);
  row("hosts", summary.hosts);
  row("rails", summary.rails);
  row("links", fmt::format("{}, counting each direction", fabric.links().size()));
  const std::vector<std::string>& dead = summary.dead_links;
  row("dead links", dead.empty() ? "0" : fmt::format("{}: {}", dead.size(), list_some(dead)));
  row("connected", summary.distances ? "yes" : "no");
  if (!summary.distances) return;
  const auto [diameter, mean, sources, joined] = *summary.distances;
  const std::string sample = sources < summary.gpus ? fmt::format(", from a sample of {} GPUs", sources) : "";
  row("diameter", fmt::format("{} links{}", diameter, sample));
  row("mean path length", fmt::format("{:.5f} links{}", mean, sample));
}

[[noreturn]] void refuse_unlinked(const fabric::Fabric& fabric, std::uint32_t from, std::uint32_t to) {
  std::vector<std::uint32_t> neighbours;
  for (const fabric::Link& link : fabric.links()) {
    if (link.from == from) neighbours.push_back(link.to);
  }
  const std::string& name = fabric.nodes()[from].name;
  refuse("there is no link {} -> {}; {} has links to {}", name, fabric.nodes()[to].name, name,
         neighbours.empty() ? "no node" : fabric.describe_nodes(neighbours));
}

}  // namespace

void write_output(const std::string& path, std::string_view text) {
  path.empty() ? print_line("{}", trim(text)) : document::write_file(path, text);
}

int show_fabric(const fabric::Fabric& fabric, bool json, const std::optional<fabric::Prices>& prices) {
  const Summary summary = summarise(fabric);
  const NetworkSummary network(fabric, prices);
  if (json) {
    print_line("{}", to_json(fabric, summary, network).text());
  } else {
    print_summary(fabric, summary);
    network.print();
  }
  if (summary.cut) print_error("{}", *summary.cut);
  return summary.cut ? 1 : 0;
}

fabric::Fabric replicate(fabric::Inventory inventory, const std::string& origin, const Replication& replication) {
  const auto build = [&] {
    fabric::complete(inventory, replication.supplement, replication.cluster.boxes > 1);
    return fabric::make_cluster(fabric::assemble(inventory), replication.cluster);
  };
  fabric::Fabric fabric = located([&] { return origin; }, build);
  for (const std::string& note : inventory.notes) print_error("note: {}", note);
  return fabric;
}

fabric::Fabric import_topology(const std::string& path, const Replication& replication) {
  const std::string bytes = document::read_file(path);
  fabric::Inventory inventory =
      located([&] { return path; }, [&] { return fabric::read_nccl_topology(bytes, replication.supplement); });
  const std::string stem = std::filesystem::path(path).stem();
  inventory.name = document::is_printable(stem) && stem.size() <= fabric::kMaxNameBytes / 2 ? stem : "imported";
  return replicate(std::move(inventory), path, replication);
}

Degradation::Target parse_target(std::string_view word) {
  if (!word.ends_with('%')) return {fabric::parse_rate(word), false};
  return {parse_percentage(word), true};
}

fabric::Fabric degrade(fabric::Fabric fabric, const Degradation& degradation) {
  const std::uint32_t from = fabric.node_named(degradation.from);
  const std::uint32_t to = fabric.node_named(degradation.to);
  const std::optional<std::uint32_t> forward = fabric.find_link(from, to);
  const std::optional<std::uint32_t> backward = degradation.is_one_way ? std::nullopt : fabric.find_link(to, from);
  if (!forward && !backward) refuse_unlinked(fabric, from, to);
  const auto [value, is_percentage] = degradation.target;
  for (const std::optional<std::uint32_t>& link : {forward, backward}) {
    if (link) fabric.set_rate(*link, is_percentage ? fabric.links()[*link].gbytes_per_s * value / 100 : value);
  }
  return fabric;
}

}  // namespace shunt::cli
