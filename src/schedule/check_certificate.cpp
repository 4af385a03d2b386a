// Only the certificate's form is checked here. Any prices give a true bound, so their values need no trust.
#include <algorithm>

#include "schedule/checks.hpp"
#include "schedule/collective.hpp"
#include "schedule/symmetry.hpp"
#include "schedule/task.hpp"

namespace shunt::schedule {
namespace {

constexpr double kHighestPrice = 1e100;
constexpr std::size_t kMostSwitchesOnRoute = 1024;

bool is_switch(const fabric::Fabric& fabric, std::uint32_t node) {
  return node < fabric.nodes().size() && fabric.nodes()[node].kind == fabric::Kind::switch_node;
}

void check_tasks(const Model& model, const Certificate& certificate) {
  check_limit(certificate.tasks.size(), kMaxTasks, "tasks");
  for (const Task& task : certificate.tasks) check_task(task, certificate.fabric);
  if (certificate.task >= certificate.tasks.size()) refuse("it has no task {}", certificate.task);
  const Task& own = certificate.tasks[certificate.task];
  if (own.collective != model.collective || own.gpus.size() != model.ranks) {
    refuse("its task is {} on {} ranks, which the schedule is not", name_of(own.collective), own.gpus.size());
  }
  if (is_rooted(own.collective) && own.root != rank_at(model, 0)) refuse("its task has another root than the schedule");
}

void check_images(const fabric::Fabric& fabric, const std::vector<std::uint32_t>& images) {
  if (images.size() != fabric.nodes().size()) refuse("a list of images must have an entry for each node");
  std::vector<bool> seen(images.size());
  for (std::uint32_t node = 0; node < images.size(); ++node) {
    const std::uint32_t image = images[node];
    if (image >= images.size() || seen[image] || is_switch(fabric, node) != is_switch(fabric, image)) {
      refuse("a list of images must hold each node once, and put switches on switches");
    }
    seen[image] = true;
  }
}

void check_routes(const Model& model, const Certificate& certificate) {
  for (const std::vector<std::uint32_t>& route : certificate.routes) {
    check_limit(route.size(), kMostSwitchesOnRoute, "switches on a route");
    for (const std::uint32_t node : route) {
      if (!is_switch(certificate.fabric, node)) refuse("a route crosses node {}, which is no switch", node);
    }
  }
  for (const VirtualTopology& vt : model.vts) {
    for (const Flow& flow : vt.flows) {
      for (const Transfer& transfer : flow.transfers) {
        if (transfer.route >= certificate.routes.size()) refuse("it has no route {}", transfer.route);
      }
    }
  }
}

}  // namespace

void check_certificate(const Model& model, const Certificate& certificate) {
  check_tasks(model, certificate);
  check_routes(model, certificate);
  if (certificate.images.size() != model.symmetry.size()) refuse("it needs a list of images for each rotation");
  for (const std::vector<std::uint32_t>& images : certificate.images) check_images(certificate.fabric, images);
  if (certificate.prices.empty() || certificate.prices.size() != certificate.fabric.links().size())
    refuse("it needs a price for each link");
  if (!std::ranges::all_of(certificate.prices, [](double price) { return price >= 0 && price <= kHighestPrice; })) {
    refuse("prices must be from 0 to {}", kHighestPrice);
  }
}

}  // namespace shunt::schedule
