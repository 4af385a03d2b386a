#include "synth/restore.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.hpp"
#include "schedule/collective.hpp"
#include "schedule/layout.hpp"
#include "schedule/lower.hpp"
#include "schedule/routing.hpp"

namespace shunt::synth {
namespace {

constexpr std::uint32_t kGone = 0xffffffff;
/// About 2 GiB of edges.
constexpr std::size_t kMostExpandedTransfers = std::size_t{1} << 26;

[[noreturn]] void refuse_shape() { refuse("its flows are not the trees and paths that synthesis makes"); }

void check_same_task(const schedule::Certificate& earlier, const fabric::Fabric& fabric, const schedule::Task& task) {
  const schedule::Task& own = earlier.tasks[earlier.task];
  if (own.collective != task.collective)
    refuse("it is for {}, not {}", name_of(own.collective), name_of(task.collective));
  if (own.root != task.root) refuse("its root is rank {}, not {}", own.root, task.root);
  if (own.gpus.size() != task.gpus.size()) refuse("it is for {} GPUs, not {}", own.gpus.size(), task.gpus.size());
  for (std::size_t rank = 0; rank < own.gpus.size(); ++rank) {
    const std::string& before = earlier.fabric.nodes()[earlier.fabric.gpus()[own.gpus[rank]]].name;
    const std::string& now = fabric.nodes()[fabric.gpus()[task.gpus[rank]]].name;
    if (before != now) refuse("its rank {} is on {}, not on {}", rank, before, now);
  }
}

/// For each link of `before`, the same link of `now` if that is alive.
std::vector<std::uint32_t> match_links(const fabric::Fabric& before, const fabric::Fabric& now) {
  const auto match_node = [&](std::uint32_t node) {
    const std::optional<std::uint32_t> found = now.find_node(before.nodes()[node].name);
    return found && now.nodes()[*found].kind == before.nodes()[node].kind ? *found : kGone;
  };
  std::vector<std::uint32_t> matches;
  for (const fabric::Link& link : before.links()) {
    const std::optional<std::uint32_t> found = now.find_link(match_node(link.from), match_node(link.to));
    const bool serves = found && now.links()[*found].gbytes_per_s > 0 && now.links()[*found].rail == link.rail;
    matches.push_back(serves ? *found : kGone);
  }
  return matches;
}

class Restorer {
 public:
  Restorer(const schedule::Model& model, const fabric::Fabric& earlier, const fabric::Fabric& fabric, RoutePool& routes)
      : model_(model), routing_(model, earlier), matches_(match_links(earlier, fabric)), routes_(routes) {}

  /// `first_commodity` is the task's.
  void add_columns(std::uint32_t first_commodity, std::vector<Column>& columns) {
    const schedule::Layout layout(model_, routing_.symmetry());
    const std::vector<std::uint64_t> lanes = schedule::lane_shares(model_);
    std::size_t transfers = 0;
    for (std::uint32_t vt = 0; vt < model_.vts.size(); ++vt) {
      for (std::uint32_t index = 0; index < model_.vts[vt].flows.size(); ++index) {
        const schedule::Flow& flow = model_.vts[vt].flows[index];
        check_limit(transfers += flow.transfers.size() * routing_.symmetry().copies(), kMostExpandedTransfers,
                    "transfers under its symmetry");
        for (copy_ = 0; copy_ < routing_.symmetry().copies() && !flow.transfers.empty(); ++copy_) {
          const schedule::Layout::Span span = layout.span(vt, index, copy_);
          Column& column =
              columns.emplace_back(model_.collective == Collective::all_to_all ? path_of(flow) : trees_of(flow));
          column.commodity += first_commodity;
          column.weight = static_cast<double>(span.end - span.begin) * static_cast<double>(lanes[vt % lanes.size()]);
        }
      }
    }
  }

 private:
  [[nodiscard]] std::uint32_t rank_of(std::uint32_t position) const {
    return schedule::rank_at(model_, routing_.symmetry().shift(position, copy_));
  }

  void append_links(const schedule::Transfer& transfer) {
    if (transfer.from == transfer.to || transfer.from_value != 0 || transfer.to_value != 0) refuse_shape();
    for (const std::uint32_t link : routing_.links(transfer, copy_)) links_.push_back(matches_[link]);
  }

  Route take_route() {
    const Route route = std::ranges::count(links_, kGone) > 0 ? RoutePool::kEmpty : routes_.intern(links_);
    links_.clear();
    return route;
  }

  Column path_of(const schedule::Flow& flow) {
    std::uint32_t position = flow.source;
    for (const schedule::Transfer& transfer : flow.transfers) {
      if (std::exchange(position, transfer.to) != transfer.from) refuse_shape();
      append_links(transfer);
    }
    if (position != flow.destination || position == flow.source) refuse_shape();
    const std::uint32_t source = rank_of(flow.source);
    const std::uint32_t target = rank_of(flow.destination);
    return {.commodity = source * (model_.ranks - 1) + target - (target > source ? 1 : 0),
            .root = source,
            .path = take_route()};
  }

  /// Returns the root.
  std::uint32_t read_tree(const schedule::Flow& flow, bool gathers, Tree& tree) {
    tree.assign(model_.ranks, {kGone});
    for (const schedule::Transfer& transfer : flow.transfers) {
      if (transfer.reduce != gathers) continue;
      append_links(transfer);
      if (gathers) std::ranges::reverse(links_);
      Edge& edge = tree[rank_of(gathers ? transfer.from : transfer.to)];
      if (edge.parent != kGone) refuse_shape();
      edge = {rank_of(gathers ? transfer.to : transfer.from), take_route()};
    }
    if (std::ranges::count(tree, kGone, &Edge::parent) != 1) refuse_shape();
    const std::uint32_t root = std::ranges::find(tree, kGone, &Edge::parent) - tree.begin();
    tree[root].parent = root;
    shape_.measure(tree, root);
    if (!shape_.spans()) refuse_shape();
    return root;
  }

  Column trees_of(const schedule::Flow& flow) {
    const Collective collective = model_.collective;
    Column column{.root = rank_of(schedule::keyed_by_source(collective) ? flow.source : flow.destination)};
    if (schedule::reduces(collective)) {
      const std::uint32_t root = read_tree(flow, true, column.gathering);
      if (std::exchange(column.root, root) != root && collective != Collective::all_reduce) refuse_shape();
    }
    if (schedule::ends_everywhere(collective) && read_tree(flow, false, column.spreading) != column.root)
      refuse_shape();
    if (collective == Collective::all_gather || collective == Collective::reduce_scatter)
      column.commodity = column.root;
    return column;
  }

  const schedule::Model& model_;
  schedule::Routing routing_;
  std::vector<std::uint32_t> matches_;
  RoutePool& routes_;
  std::uint32_t copy_ = 0;
  std::vector<std::uint32_t> links_;
  TreeShape shape_;
};

}  // namespace

std::vector<Column> restore(const Problem& problem, const Reduction& reduction,
                            std::span<const schedule::Model* const> schedules, RoutePool& routes) {
  if (schedules.size() != problem.tasks.size()) {
    refuse("{} collectives need as many schedules to start from, not {}", problem.tasks.size(), schedules.size());
  }
  std::vector<Column> columns;
  for (std::uint32_t task = 0; task < schedules.size(); ++task) {
    const schedule::Model& model = *schedules[task];
    located([&] { return fmt::format("cannot start from schedule \"{}\"", model.name); },
            [&] {
              if (!model.certificate) refuse("it has no certificate, so its routes are unknown");
              check_same_task(*model.certificate, problem.fabric, problem.tasks[task]);
              const auto first = std::ranges::lower_bound(reduction.commodities, task, {}, &Commodity::task);
              Restorer(model, model.certificate->fabric, problem.fabric, routes)
                  .add_columns(first - reduction.commodities.begin(), columns);
            });
  }
  tidy(columns);
  for (std::uint32_t index = 0; index < columns.size(); ++index) columns[index].origin = index;
  return columns;
}

double part_changed(const std::vector<Column>& start, const std::vector<Column>& columns) {
  double changed = 0;
  double all = 0;
  for (const Column& column : columns) {
    const Column* origin = column.origin == Column::kNew ? nullptr : &start[column.origin];
    const auto count = [&](Route route, Route before) {
      all += route != RoutePool::kEmpty ? 1 : 0;
      changed += route != before ? 1 : 0;
    };
    for (const auto tree : {&Column::gathering, &Column::spreading}) {
      for (std::size_t rank = 0; rank < (column.*tree).size(); ++rank) {
        count((column.*tree)[rank].route, origin != nullptr ? (origin->*tree)[rank].route : RoutePool::kEmpty);
      }
    }
    count(column.path, origin != nullptr ? origin->path : RoutePool::kEmpty);
  }
  return changed / all;
}

}  // namespace shunt::synth
