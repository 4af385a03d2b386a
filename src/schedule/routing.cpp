#include "schedule/routing.hpp"

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "fabric/hosts.hpp"

namespace shunt::schedule {

Routing::Cycles::Cycles(std::span<const std::uint32_t> images) : places_(images.size()) {
  for (std::uint32_t first = 0; first < images.size(); ++first) {
    if (places_[first].cycle_length != 0) continue;
    const std::uint32_t start = members_.size();
    members_.push_back(first);
    for (std::uint32_t node = images[first]; node != first; node = images[node]) members_.push_back(node);
    const std::uint32_t length = members_.size() - start;
    for (std::uint32_t offset = 0; offset < length; ++offset)
      places_[members_[start + offset]] = {start, length, offset};
  }
}

std::uint32_t Routing::Cycles::turn(std::uint32_t node, std::uint32_t times) const {
  const Place& place = places_[node];
  return members_[place.cycle_start + (place.offset + times) % place.cycle_length];
}

Routing::Routing(const Model& model, const fabric::Fabric& fabric)
    : model_(model), fabric_(fabric), symmetry_(model.ranks, model.symmetry) {
  if (model.certificate && adopt(*model.certificate)) return;
  if (fabric.gpus().size() != model.ranks) {
    refuse("schedule \"{}\" is for {} ranks, but the fabric has {} GPUs", model.name, model.ranks,
           fabric.gpus().size());
  }
  gpus_ = fabric::all_gpus(fabric);
  router_.emplace(fabric);
}

bool Routing::adopt(const Certificate& certificate) {
  for (const fabric::Node& node : certificate.fabric.nodes()) {
    const std::optional<std::uint32_t> found = fabric_.find_node(node.name);
    if (!found || fabric_.nodes()[*found].kind != node.kind) return false;
    nodes_.push_back(*found);
  }
  const auto is_present = [&](const fabric::Link& link) {
    return fabric_.find_link(nodes_[link.from], nodes_[link.to]).has_value();
  };
  if (!std::ranges::all_of(certificate.fabric.links(), is_present)) return false;
  for (const std::uint32_t gpu : certificate.tasks[certificate.task].gpus) {
    gpus_.push_back(std::ranges::lower_bound(fabric_.gpus(), nodes_[certificate.fabric.gpus()[gpu]]) -
                    fabric_.gpus().begin());
  }
  for (const std::vector<std::uint32_t>& images : certificate.images) rotations_.emplace_back(images);
  certificate_ = &certificate;
  return true;
}

std::uint32_t Routing::node_in_copy(std::uint32_t node, std::uint32_t copy) const {
  for (std::size_t index = 0; index < rotations_.size(); ++index) {
    node = rotations_[index].turn(node, copy % model_.symmetry[index].count);
    copy /= model_.symmetry[index].count;
  }
  return nodes_[node];
}

void Routing::extend_route(std::uint32_t& last, std::uint32_t next, std::uint32_t rail) {
  const std::optional<std::uint32_t> link = fabric_.find_link(last, next);
  if (!link) {
    refuse("a route of schedule \"{}\" goes from {} to {}, which have no link", model_.name, fabric_.nodes()[last].name,
           fabric_.nodes()[next].name);
  }
  if (fabric_.links()[*link].rail.value_or(rail) != rail) {
    refuse("a transfer of schedule \"{}\" is on rail {}, but its route takes {}, which is not", model_.name, rail,
           fabric_.describe_link(*link));
  }
  links_.push_back(*link);
  last = next;
}

std::span<const std::uint32_t> Routing::links(const Transfer& transfer, std::uint32_t copy,
                                              fabric::Router::Anchor anchor) {
  links_.clear();
  if (transfer.from == transfer.to) return links_;
  const std::uint32_t from = gpus_[rank_at(model_, symmetry_.shift(transfer.from, copy))];
  const std::uint32_t to = gpus_[rank_at(model_, symmetry_.shift(transfer.to, copy))];
  if (router_) {
    router_->route(from, to, transfer.rail, links_, anchor);
    return links_;
  }
  std::uint32_t last = fabric_.gpus()[from];
  for (const std::uint32_t node : certificate_->routes[transfer.route])
    extend_route(last, node_in_copy(node, copy), transfer.rail);
  extend_route(last, fabric_.gpus()[to], transfer.rail);
  return links_;
}

wire::Pace Routing::pace() const {
  const std::vector<std::uint32_t> host_of = fabric::number_hosts(fabric_);
  std::set<std::uint32_t> hosts;
  for (const std::uint32_t gpu : gpus_) hosts.insert(host_of[gpu]);
  return wire::pace_of(gpus_.size(), hosts.size());
}

fabric::Fabric nominal_fabric(const Placement& placement) {
  return fabric::make_hosts({placement.host_of, std::vector<double>(placement.rails, fabric::Hosts::kNicGbytesPerS)});
}

Placement placement_on(const fabric::Fabric& fabric) {
  return {fabric::number_hosts(fabric), fabric::count_rails(fabric)};
}

}  // namespace shunt::schedule
