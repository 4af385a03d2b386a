#include "fabric/router.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/hash.hpp"

namespace shunt::fabric {
namespace {

/// Searches are forgotten once together they hold this many vertices.
constexpr std::size_t kMostRemembered = 1U << 23;
/// Far less than any difference in rates that matters.
constexpr double kSpread = 1e-6;

}  // namespace

Router::Router(const Fabric& fabric) : fabric_(fabric), forests_(kMaxRails + 1), hosts_(number_hosts(fabric)) {}

const Paths& Router::paths_of(std::uint32_t gpu, std::optional<std::uint32_t> rail, Anchor anchor) {
  const std::uint32_t key = (gpu * (kMaxRails + 1) + rail.value_or(kMaxRails)) * 2 + static_cast<int>(anchor);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  if (graphs_.empty()) {
    graphs_.emplace_back(fabric_, all_gpus(fabric_));
    graphs_.push_back(graphs_.front().reversed());
  }
  const Graph& graph = graphs_[static_cast<int>(anchor)];
  if (known_.size() * graph.vertices() > kMostRemembered) known_.clear();

  std::vector<double> costs(fabric_.links().size(), kNever);
  double total = 0;
  for (std::uint32_t index = 0; index < costs.size(); ++index) {
    const Link& link = fabric_.links()[index];
    if (link.gbytes_per_s == 0 || (link.rail && link.rail != rail)) continue;
    const double noise = static_cast<double>(hash_combine(gpu, index) >> 11) * 0x1p-53;
    costs[index] = (1 + kSpread * noise) / link.gbytes_per_s;
    total += costs[index];
  }
  Paths& paths = known_[key];
  paths.search(graph, gpu, costs, total);
  return paths;
}

bool Router::find(std::uint32_t from, std::uint32_t to, std::optional<std::uint32_t> rail,
                  std::vector<std::uint32_t>& links, Anchor anchor) {
  auto& known = forests_.at(rail.value_or(kMaxRails));
  const std::optional<Forest>& forest = known ? *known : known.emplace(Forest::of(fabric_, rail));
  if (forest) return forest->route(fabric_.gpus()[from], fabric_.gpus()[to], links);

  const auto [near, far] = anchor == Anchor::sender ? std::pair(from, to) : std::pair(to, from);
  const Paths& paths = paths_of(near, rail, anchor);
  if (paths.cost_to(far) == kNever) return false;
  paths.route_to(far, links);
  if (anchor == Anchor::receiver) std::ranges::reverse(links);
  return true;
}

void Router::route(std::uint32_t from, std::uint32_t to, std::uint32_t rail, std::vector<std::uint32_t>& links,
                   Anchor anchor) {
  const bool is_local = hosts_[from] == hosts_[to];
  if (find(from, to, is_local ? std::nullopt : std::optional(rail), links, anchor)) return;
  const auto dead = std::ranges::find_if(fabric_.links(), [&](const Link& link) {
    return link.gbytes_per_s == 0 && (is_local ? !link.rail : link.rail == rail);
  });
  refuse("the fabric has no route from {} to {} {}{}", fabric_.nodes()[fabric_.gpus()[from]].name,
         fabric_.nodes()[fabric_.gpus()[to]].name, is_local ? "within their host" : fmt::format("on rail {}", rail),
         dead == fabric_.links().end()
             ? ""
             : fmt::format("; {} is dead", fabric_.describe_link(dead - fabric_.links().begin())));
}

std::vector<std::uint32_t> number_hosts(const Fabric& fabric) {
  std::unordered_map<std::string, std::uint32_t> numbers;
  std::vector<std::uint32_t> hosts;
  std::uint32_t count = 0;
  for (const std::uint32_t node : fabric.gpus()) {
    const std::string& name = fabric.nodes()[node].host;
    hosts.push_back(name.empty() ? count : numbers.try_emplace(name, count).first->second);
    count = std::max(count, hosts.back() + 1);
  }
  return hosts;
}

std::uint32_t count_rails(const Fabric& fabric) {
  std::uint32_t rails = 1;
  for (const Link& link : fabric.links()) rails = std::max(rails, link.rail.value_or(0) + 1);
  return rails;
}

}  // namespace shunt::fabric
