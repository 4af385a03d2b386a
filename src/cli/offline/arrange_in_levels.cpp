#include <algorithm>
#include <cmath>
#include <map>

#include "fabric/router.hpp"
#include "offline/arrangement.hpp"

namespace shunt::cli {
namespace {

constexpr std::size_t kMostInRow = 512;
constexpr int kMostLevels = 12;
constexpr std::uint32_t kShared = ~0U;
constexpr int kUnreached = 1 << 30;

class Levels {
 public:
  explicit Levels(const fabric::Fabric& fabric)
      : fabric_(fabric),
        neighbours_(fabric.nodes().size()),
        depths_(fabric.nodes().size(), kUnreached),
        owners_(fabric.nodes().size(), kShared),
        levels_(fabric.nodes().size()) {
    for (const fabric::Link& link : fabric.links()) {
      neighbours_[link.from].push_back({link.to, link.rail.has_value()});
      neighbours_[link.to].push_back({link.from, link.rail.has_value()});
    }
    result_.places.resize(fabric.nodes().size());
    find_owners();
    find_levels();
  }

  Arrangement run(std::span<const std::uint32_t> notable) {
    place_gpus(choose_hosts(notable));
    std::map<int, std::vector<std::uint32_t>> rows;
    for (const std::uint32_t node : order_) rows[levels_[node]].push_back(node);
    for (const auto& [level, nodes] : rows) {
      if (level > 0 && level <= kMostLevels) place_row(nodes);
    }
    place_row(rows[-1]);
    set_heights();
    return std::move(result_);
  }

 private:
  struct Neighbour {
    std::uint32_t node;
    bool is_by_rail;
  };
  struct Span {
    double left;
    double right;
  };

  /// A switch is inside a host if all its nearest GPUs are, and no rail leads to it.
  void find_owners() {
    const std::vector<std::uint32_t> hosts = fabric::number_hosts(fabric_);
    members_.resize(std::ranges::max(hosts) + 1);
    order_ = fabric_.gpus();
    for (std::size_t gpu = 0; gpu < hosts.size(); ++gpu) {
      depths_[order_[gpu]] = 0;
      owners_[order_[gpu]] = hosts[gpu];
      members_[hosts[gpu]].push_back(order_[gpu]);
    }
    for (std::size_t next = 0; next < order_.size(); ++next) {
      const std::uint32_t node = order_[next];
      for (const auto [other, is_by_rail] : neighbours_[node]) {
        const std::uint32_t owner = is_by_rail ? kShared : owners_[node];
        if (depths_[other] == kUnreached) {
          depths_[other] = depths_[node] + 1;
          owners_[other] = owner;
          order_.push_back(other);
        } else if (depths_[other] > depths_[node] && owners_[other] != owner) {
          owners_[other] = kShared;
        }
      }
    }
    std::ranges::sort(order_, {}, [&](std::uint32_t node) { return std::pair(depths_[node], node); });
  }

  /// Whether it joins only GPUs that stand side by side, as an NVSwitch does, while other switches lie above them.
  [[nodiscard]] bool goes_below(std::uint32_t node) const {
    std::vector<std::uint32_t> ends;
    for (const Neighbour& neighbour : neighbours_[node]) ends.push_back(neighbour.node);
    std::ranges::sort(ends);
    ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
    const bool joins_gpus = std::ranges::all_of(ends, [&](std::uint32_t end) { return depths_[end] == 0; });
    const bool is_run = ends.back() - ends.front() + 1 == ends.size() && ends.size() < fabric_.gpus().size();
    return joins_gpus && (owners_[node] != kShared || (is_run && fabric_.nodes()[ends.front()].host.empty()));
  }

  /// The network lies above all hosts, and a switch of it above those of its neighbours that come before it.
  void find_levels() {
    int host_top = 0;
    for (const std::uint32_t node : order_) {
      if (depths_[node] > 0 && goes_below(node)) {
        levels_[node] = -1;
      } else if (owners_[node] != kShared) {
        levels_[node] = std::min(depths_[node], kMostLevels / 2);
        host_top = std::max(host_top, levels_[node]);
      }
    }
    for (const std::uint32_t node : order_) {
      if (owners_[node] != kShared || levels_[node] < 0) continue;
      int below = host_top;
      for (const Neighbour& neighbour : neighbours_[node]) below = std::max(below, levels_[neighbour.node]);
      levels_[node] = below + 1;
    }
    host_top_ = host_top;
  }

  [[nodiscard]] std::uint32_t host_near(std::uint32_t node) const {
    while (owners_[node] == kShared && depths_[node] != kUnreached) {
      node = std::ranges::min(neighbours_[node], {}, [&](const Neighbour& other) { return depths_[other.node]; }).node;
    }
    return owners_[node] == kShared ? 0 : owners_[node];
  }

  /// A drawing that cannot hold everything shows few enough GPUs to label them.
  [[nodiscard]] std::vector<bool> choose_hosts(std::span<const std::uint32_t> notable) const {
    const std::size_t most = fabric_.gpus().size() > kMostGpusDrawn ? kMostGpusDrawn / 8 : kMostGpusDrawn;
    std::vector<bool> chosen(members_.size());
    std::size_t gpus = 0;
    const auto choose = [&](std::uint32_t host) {
      if (chosen[host] || gpus >= most) return;
      chosen[host] = true;
      gpus += members_[host].size();
    };
    for (const std::uint32_t node : notable.first(std::min(notable.size(), kMostGpusDrawn))) choose(host_near(node));
    for (std::uint32_t host = 0; host < members_.size(); ++host) choose(host);
    return chosen;
  }

  void place_gpus(const std::vector<bool>& chosen) {
    std::size_t count = 0;
    for (std::uint32_t host = 0; host < members_.size(); ++host) count += chosen[host] ? members_[host].size() : 0;
    const double pitch = std::clamp(2000.0 / count, count > 128 ? 10.0 : 26.0, count > 16 ? 46.0 : 64.0);
    const double gap = members_.size() == fabric_.gpus().size() ? 0 : std::min(pitch, 20.0);
    result_.pitch = pitch + gap;
    std::size_t placed = 0;
    for (std::uint32_t host = 0; host < members_.size(); ++host) {
      if (!chosen[host] || placed == kMostGpusDrawn) continue;
      const double left = width_ + (placed > 0 ? gap : 0);
      width_ = left;
      for (const std::uint32_t node : members_[host]) {
        if (placed == kMostGpusDrawn) break;
        result_.places[node] = {{width_ + pitch / 2, 0}, pitch};
        width_ += pitch;
        ++placed;
      }
      spans_[host] = {left, width_};
    }
  }

  /// The mean place of the neighbours that were placed before it.
  [[nodiscard]] std::optional<double> pull_on(std::uint32_t node) const {
    double sum = 0;
    std::size_t count = 0;
    for (const Neighbour& neighbour : neighbours_[node]) {
      if (!result_.places[neighbour.node]) continue;
      sum += result_.places[neighbour.node]->centre.x;
      ++count;
    }
    return count > 0 ? std::optional(std::round(sum / count)) : std::nullopt;
  }

  /// Each host's switches share its width evenly, and the network's share the whole.
  void place_row(const std::vector<std::uint32_t>& nodes) {
    std::map<std::uint32_t, std::vector<std::pair<double, std::uint32_t>>> groups;
    std::size_t count = 0;
    for (const std::uint32_t node : nodes) {
      const std::optional<double> pull = pull_on(node);
      if (!pull || (owners_[node] != kShared && !spans_.contains(owners_[node])) || ++count > kMostInRow) continue;
      groups[owners_[node]].emplace_back(*pull, node);
    }
    for (auto& [owner, group] : groups) {
      std::ranges::sort(group);
      const Span span = owner == kShared ? Span{0, width_} : spans_[owner];
      const double room = (span.right - span.left) / group.size();
      for (std::size_t index = 0; index < group.size(); ++index) {
        result_.places[group[index].second] = {{span.left + (index + 0.5) * room, 0}, room};
      }
    }
  }

  void set_heights() {
    constexpr double kHostStep = 58;
    const double network_step = std::clamp(width_ / 9, 100.0, 260.0);
    const auto rise = [&](int level) {
      return std::min(level, host_top_) * kHostStep + std::max(level - host_top_, 0) * network_step;
    };
    int top = host_top_;
    bool hangs_below = false;
    for (const std::uint32_t node : order_) {
      if (result_.places[node]) top = std::max(top, levels_[node]);
      hangs_below |= levels_[node] < 0;
    }
    for (const fabric::Link& link : fabric_.links()) hangs_below |= depths_[link.from] + 0L + depths_[link.to] == 0;
    const double base = rise(top) + 24;
    for (const std::uint32_t node : order_) {
      if (result_.places[node]) result_.places[node]->centre.y = base - rise(levels_[node]);
    }
    const double upper = base - rise(host_top_) - 20;
    const double lower = base + (hangs_below ? kHostStep : 0) + 38;
    for (const auto& [host, span] : spans_) {
      if (members_[host].size() == 1) continue;
      result_.frames.push_back({fabric_.nodes()[members_[host].front()].host,
                                {(span.left + span.right) / 2, (upper + lower) / 2},
                                {span.right - span.left + 4, lower - upper}});
    }
  }

  const fabric::Fabric& fabric_;
  std::vector<std::vector<Neighbour>> neighbours_;
  std::vector<int> depths_;  ///< Links from the nearest GPU.
  std::vector<std::uint32_t> owners_;
  std::vector<int> levels_;
  std::vector<std::uint32_t> order_;                 ///< The nodes that a GPU reaches, by depth.
  std::vector<std::vector<std::uint32_t>> members_;  ///< The GPUs of each host.
  std::map<std::uint32_t, Span> spans_;              ///< Of the hosts that are drawn.
  int host_top_ = 0;
  double width_ = 0;
  Arrangement result_;
};

}  // namespace

Arrangement arrange_in_levels(const fabric::Fabric& fabric, std::span<const std::uint32_t> notable) {
  return Levels(fabric).run(notable);
}

}  // namespace shunt::cli
