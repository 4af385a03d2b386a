#include "synth/rotations.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/hash.hpp"
#include "fabric/router.hpp"
#include "schedule/collective.hpp"
#include "schedule/symmetry.hpp"

namespace shunt::synth {
namespace {

using Permutation = std::vector<std::uint32_t>;

Permutation identity(std::size_t size) {
  Permutation permutation(size);
  std::iota(permutation.begin(), permutation.end(), 0);
  return permutation;
}

Permutation compose(const Permutation& first, const Permutation& second) {
  Permutation both;
  both.reserve(first.size());
  for (const std::uint32_t image : first) both.push_back(second[image]);
  return both;
}

bool returns_after(const Permutation& permutation, std::uint32_t turns) {
  Permutation power = identity(permutation.size());
  for (std::uint32_t turn = 0; turn < turns; ++turn) power = compose(power, permutation);
  return power == identity(permutation.size());
}

Permutation sorted_by(const fabric::Colours& colours) {
  Permutation order = identity(colours.size());
  std::ranges::stable_sort(order, {}, [&](std::uint32_t node) { return colours[node]; });
  return order;
}

class Finder {
 public:
  explicit Finder(const fabric::Fabric& fabric)
      : fabric_(fabric),
        rails_(fabric::count_rails(fabric)),
        links_(colour_links(0)),
        nodes_(fabric::refine(fabric, fabric::colour_by_rank(fabric), links_)),
        alike_(fabric::refine(fabric, fabric::Colours(fabric.nodes().size()), links_)) {}

  void find_rank_rotations() {
    const std::uint32_t ranks = fabric_.gpus().size();
    for (std::uint32_t stride = 1, period = 1; stride < ranks; ++stride) {
      if (stride % period != 0 || ranks % stride != 0) continue;
      for (std::uint32_t count = ranks / stride; count > 1; --count) {
        if (ranks / stride % count != 0 || !try_rotation({stride, count})) continue;
        period = stride * count;
        break;
      }
    }
  }

  [[nodiscard]] bool can_rotate_rails() const {
    return rails_ > 1 && extend(fabric::colour_by_rank(fabric_), colour_links(rails_ - 1), rails_).has_value();
  }

  Rotations found;

 private:
  [[nodiscard]] fabric::Colours colour_links(std::uint32_t rail_shift) const {
    fabric::Colours colours;
    for (const fabric::Link& link : fabric_.links()) {
      colours.push_back(hash_combine(std::bit_cast<std::uint64_t>(link.gbytes_per_s),
                                     link.rail ? (*link.rail + rail_shift) % rails_ : rails_));
    }
    return colours;
  }

  bool try_rotation(schedule::Rotation rotation) {
    const std::vector<std::uint32_t>& gpus = fabric_.gpus();
    const schedule::Symmetry symmetry(gpus.size(), {rotation});
    const fabric::Colours before = fabric::colour_by_rank(fabric_);
    fabric::Colours after = before;
    for (std::uint32_t rank = 0; rank < gpus.size(); ++rank) {
      const std::uint32_t image = gpus[symmetry.shift(rank, 1)];
      if (alike_[image] != alike_[gpus[rank]]) return false;
      after[image] = before[gpus[rank]];
    }
    std::optional<Automorphism> turn = extend(after, links_, rotation.count);
    if (!turn) return false;
    found.of_ranks.push_back(rotation);
    found.turns.push_back(std::move(*turn));
    return true;
  }

  /// Maps each node to the one that looks the same once GPUs and links are coloured as their preimages are. Switches
  /// that nothing tells apart are paired in order.
  [[nodiscard]] std::optional<Automorphism> extend(const fabric::Colours& gpus, const fabric::Colours& links,
                                                   std::uint32_t turns) const {
    const fabric::Colours images = fabric::refine(fabric_, gpus, links);
    const Permutation from = sorted_by(nodes_);
    const Permutation to = sorted_by(images);
    Automorphism map{Permutation(from.size())};
    for (std::size_t index = 0; index < from.size(); ++index) {
      if (nodes_[from[index]] != images[to[index]]) return std::nullopt;
      map.nodes[from[index]] = to[index];
    }
    for (std::uint32_t index = 0; index < links.size(); ++index) {
      const fabric::Link& link = fabric_.links()[index];
      const std::optional<std::uint32_t> image = fabric_.find_link(map.nodes[link.from], map.nodes[link.to]);
      if (!image || links[*image] != links_[index]) return std::nullopt;
      map.links.push_back(*image);
    }
    const auto commutes = [&](const Automorphism& other) {
      return compose(map.nodes, other.nodes) == compose(other.nodes, map.nodes);
    };
    if (!std::ranges::all_of(found.turns, commutes) || !returns_after(map.nodes, turns)) return std::nullopt;
    return map;
  }

  const fabric::Fabric& fabric_;
  std::uint32_t rails_;
  fabric::Colours links_;
  fabric::Colours nodes_;  ///< With every GPU told apart.
  fabric::Colours alike_;  ///< With none told apart beforehand.
};

/// Gives all elements of each of the permutation's cycles the least colour among them.
void merge_cycles(const Permutation& permutation, fabric::Colours& colours) {
  std::vector<bool> seen(colours.size());
  for (std::uint32_t first = 0; first < colours.size(); ++first) {
    std::uint64_t least = colours[first];
    if (seen[first]) continue;
    for (std::uint32_t next = permutation[first]; next != first; next = permutation[next])
      least = std::min(least, colours[next]);
    for (std::uint32_t next = first; !seen[next]; next = permutation[next]) {
      seen[next] = true;
      colours[next] = least;
    }
  }
}

}  // namespace

Rotations find_rotations(const Problem& problem) {
  const auto treats_all_alike = [every_gpu = fabric::all_gpus(problem.fabric)](const schedule::Task& task) {
    return task.gpus == every_gpu && task.demand.empty() && !schedule::is_rooted(task.collective);
  };
  Finder finder(problem.fabric);
  if (std::ranges::all_of(problem.tasks, treats_all_alike)) finder.find_rank_rotations();
  return std::move(finder.found);
}

bool rails_are_interchangeable(const fabric::Fabric& fabric) { return Finder(fabric).can_rotate_rails(); }

Reduction reduce_by(const Problem& problem, const Rotations& rotations) {
  const schedule::Symmetry symmetry(problem.fabric.gpus().size(), rotations.of_ranks);
  fabric::Colours gpus;
  for (std::uint32_t gpu = 0; gpu < problem.fabric.gpus().size(); ++gpu) gpus.push_back(symmetry.orbit_of(gpu));
  fabric::Colours links(problem.fabric.links().size());
  std::iota(links.begin(), links.end(), 0);
  // One pass is enough, because the automorphisms commute.
  for (const Automorphism& turn : rotations.turns) merge_cycles(turn.links, links);
  return {problem, gpus, links};
}

}  // namespace shunt::synth
