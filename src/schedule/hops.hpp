// A schedule's transfers between ranks, step by step, with its symmetry expanded as far as a budget allows.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "schedule/layout.hpp"
#include "schedule/routing.hpp"
#include "schedule/task.hpp"

namespace shunt::schedule {

/// One copy of a transfer.
struct Hop {
  const Transfer* transfer;
  std::uint32_t flow;  ///< Counted over all VTs.
  std::uint32_t copy;
  std::uint32_t lane;
  std::uint32_t from;  ///< Positions.
  std::uint32_t to;
  double blocks = 0;  ///< How much it carries.
  fabric::Router::Anchor anchor = fabric::Router::Anchor::sender;
};

/// Without a symmetry all hosts are examined. With one they are taken by the slowness of their links, slowest first,
/// until their hops exceed the budget.
class Hops {
 public:
  /// Keeps references to all. With `only_lane`, that lane carries whole blocks and the others do not run.
  Hops(const Model& model, const fabric::Fabric& fabric, const Routing& routing, const Layout& layout,
       std::optional<std::uint32_t> only_lane, std::size_t budget);
  Hops(const Hops&) = delete;
  Hops& operator=(const Hops&) = delete;

  [[nodiscard]] std::size_t steps() const { return step_starts_.size() - 1; }
  [[nodiscard]] bool examines_all() const { return examines_all_; }
  [[nodiscard]] std::uint32_t host_at(std::uint32_t position) const { return hosts_[position]; }

  /// These replace `hops`, in the order in which ranks take them. The first gives all that touch an examined host.
  void of_examined_hosts(std::size_t step, std::vector<Hop>& hops) const;
  /// Those of as many copies as the budget allows, unweighed. Unlike the above, they follow flows from end to end.
  void of_first_copies(std::size_t step, std::vector<Hop>& hops) const;

 private:
  struct Written {
    const Transfer* transfer;
    std::uint32_t vt;
    std::uint32_t flow;
    std::uint32_t flow_number;
    double blocks;
  };

  void list_transfers(std::optional<std::uint32_t> only_lane);
  void choose_hosts(const fabric::Fabric& fabric, const Routing& routing, std::size_t budget);
  [[nodiscard]] std::span<const Written> written_in(std::size_t step) const;
  [[nodiscard]] double weigh(const Written& written, std::uint32_t copy) const;

  const Model& model_;
  const Symmetry& symmetry_;
  const Layout& layout_;
  Task task_;
  BlockSizes block_sizes_;
  std::vector<double> lane_parts_;  ///< Of a block.
  std::vector<Written> written_;    ///< By step.
  std::vector<std::size_t> step_starts_;
  std::vector<std::uint32_t> hosts_;
  std::vector<std::vector<std::uint32_t>> examined_;  ///< The positions in each orbit.
  std::vector<bool> is_examined_;
  bool examines_all_ = true;
  std::uint32_t first_copies_ = 1;
};

}  // namespace shunt::schedule
