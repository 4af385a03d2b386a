#include "fabric/arborescence.hpp"

#include <algorithm>
#include <numeric>

#include "base/fail.hpp"

namespace shunt::fabric {
namespace {

/// Relative to the whole tree's cost. Differences below it are rounding.
constexpr double kTolerance = 1e-12;

}  // namespace

/// Follows cheapest edges backwards from one set, and contracts a cycle whenever the trail meets itself.
class Arborescences::Contraction {
 public:
  explicit Contraction(const std::vector<Paths>& paths) : gpus_(paths.size()), sets_(gpus_), outermost_(gpus_) {
    std::iota(outermost_.begin(), outermost_.end(), 0);
    entries_.assign(gpus_, std::vector<double>(gpus_));
    for (std::uint32_t from = 0; from < gpus_; ++from) {
      for (std::uint32_t to = 0; to < gpus_; ++to) entries_[to][from] = from == to ? kNever : paths[from].cost_to(to);
    }
  }

  std::vector<Set> run() {
    std::vector<std::uint32_t> trail{0};
    for (std::uint32_t left = gpus_; left > 1;) {
      const std::vector<double>& entries = entries_[trail.back()];
      const auto cheapest = std::ranges::min_element(entries);
      if (*cheapest == kNever) fail(ErrorCode::internal, "a tree was sought in a disconnected fabric");
      sets_[trail.back()].entry_price = *cheapest;
      const std::uint32_t supplier = outermost_[cheapest - entries.begin()];
      const auto met = std::ranges::find(trail, supplier);
      if (met == trail.end()) {
        trail.push_back(supplier);
        continue;
      }
      left -= trail.end() - met - 1;
      *met = contract({met, trail.end()});
      trail.erase(met + 1, trail.end());
    }
    sets_.back() = {0, static_cast<std::uint32_t>(sets_.size() - 1)};
    return std::move(sets_);
  }

 private:
  std::uint32_t contract(std::span<const std::uint32_t> cycle) {
    const std::uint32_t merged = sets_.size();
    sets_.emplace_back();
    std::vector<double> entries(gpus_, kNever);
    for (const std::uint32_t member : cycle) {
      sets_[member].holder = merged;
      const std::vector<double> own = std::move(entries_[member]);
      const double paid = sets_[member].entry_price;
      for (std::uint32_t gpu = 0; gpu < gpus_; ++gpu) entries[gpu] = std::min(entries[gpu], own[gpu] - paid);
    }
    for (std::uint32_t gpu = 0; gpu < gpus_; ++gpu) {
      if (sets_[outermost_[gpu]].holder != merged) continue;
      outermost_[gpu] = merged;
      entries[gpu] = kNever;
    }
    entries_.push_back(std::move(entries));
    return merged;
  }

  std::uint32_t gpus_;
  std::vector<Set> sets_;
  std::vector<std::uint32_t> outermost_;      ///< The largest set so far that holds each GPU.
  std::vector<std::vector<double>> entries_;  ///< What is left to pay for entering each set from each GPU.
};

Arborescences::Arborescences(const Graph& graph, std::span<const double> costs) : gpus_(graph.gpus()), paths_(gpus_) {
  for (std::uint32_t gpu = 0; gpu < gpus_; ++gpu) paths_[gpu].search(graph, gpu, costs, kNever);
  sets_ = Contraction(paths_).run();
  find_costs();
}

// It only adds, since taking the enclosing sets' prices from the total would lose small costs beside a large one.
void Arborescences::find_costs() {
  const std::size_t inner = sets_.size() - 1;
  std::vector<double> within(sets_.size());
  outside_.resize(sets_.size());
  for (std::size_t set = 0; set < inner; ++set) {
    outside_[set] = within[sets_[set].holder];
    within[sets_[set].holder] += within[set] += sets_[set].entry_price;
  }
  total_ = within.back();
  std::vector<double> later(sets_.size());
  for (std::size_t set = inner; set-- > 0;) {
    outside_[set] += later[sets_[set].holder] + outside_[sets_[set].holder];
    later[sets_[set].holder] += within[set];
  }
}

// An edge belongs in some cheapest tree if it costs just the entry prices of the sets that it enters, and none of
// those that has a price was entered before.
std::vector<std::uint32_t> Arborescences::parents(std::uint32_t root) const {
  const double tolerance = kTolerance * total_;
  std::vector<bool> entered(sets_.size());
  std::vector<std::uint32_t> holds(sets_.size(), gpus_);  // The latest supplier that each set holds.
  std::vector<double> to_pay(sets_.size());
  std::vector<std::uint32_t> parents(gpus_, root);
  std::vector<std::uint32_t> order;
  const auto reach = [&](std::uint32_t gpu) {
    order.push_back(gpu);
    for (std::uint32_t set = gpu; !entered[set]; set = sets_[set].holder) entered[set] = true;
  };
  const auto enters_twice = [&](std::uint32_t supplier, std::uint32_t gpu) {
    for (std::uint32_t set = gpu; holds[set] != supplier; set = sets_[set].holder) {
      if (entered[set] && sets_[set].entry_price > tolerance) return true;
    }
    return false;
  };
  reach(root);
  for (std::size_t next = 0; next < order.size() && order.size() < gpus_; ++next) {
    const std::uint32_t supplier = order[next];
    for (std::uint32_t set = supplier; holds[set] != supplier; set = sets_[set].holder) holds[set] = supplier;
    for (std::size_t set = sets_.size(); set-- > 0;) {
      to_pay[set] = holds[set] == supplier ? 0 : to_pay[sets_[set].holder] + sets_[set].entry_price;
    }
    for (std::uint32_t gpu = 0; gpu < gpus_; ++gpu) {
      if (entered[gpu] || paths_[supplier].cost_to(gpu) > to_pay[gpu] + tolerance) continue;
      if (enters_twice(supplier, gpu)) continue;
      parents[gpu] = supplier;
      reach(gpu);
    }
  }
  if (order.size() < gpus_) fail(ErrorCode::internal, "a cheapest tree could not be completed");
  return parents;
}

}  // namespace shunt::fabric
