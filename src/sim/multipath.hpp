#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fabric/graph.hpp"
#include "sim/maze.hpp"

namespace shunt::sim {

/// For each node, the host that it lies in, or kNone for a switch of the network. A switch lies in a host if it joins
/// nothing but that host's GPUs, as an NVSwitch does. Unlike fabric::is_network_switch, which tells what is bought
/// as network, this goes by the links alone, so a host's PCIe switches are routed through as the network's are.
std::vector<std::uint32_t> hosts_of_nodes(const fabric::Fabric& fabric);

/// Routes as a cluster's hosts and switches would, over the live links and within the rule of rails. A connection takes
/// the first of these that exists.
///
/// 1. Within a host, its own links.
/// 2. Each of the sender's ports, through switches, to one of the receiver's. If the GPU that has the receiver's place
///    in the sender's host is better connected to it, the data goes there first (PXN).
/// 3. The same between two other GPUs that have one place in the two hosts.
/// 4. The shortest paths through any GPUs.
///
/// It is for one thread. A route depends on nothing but the fabric, the options and its ends.
class Multipath {
 public:
  /// Keeps a reference to `fabric`.
  Multipath(const fabric::Fabric& fabric, const RoutingOptions& options);

  /// Between two different places among the fabric's GPUs. It lasts until the next call. Throws an Error that names the
  /// cut if there is none.
  const Route& route(std::uint32_t from, std::uint32_t to);

  [[nodiscard]] const fabric::Fabric& fabric() const { return fabric_; }
  [[nodiscard]] const fabric::Graph& graph() const { return graph_; }
  /// As from hosts_of_nodes.
  [[nodiscard]] const std::vector<std::uint32_t>& hosts() const { return hosts_; }

 private:
  /// A link between a GPU and a switch of the network, which has a vertex for each rail that can use the link.
  struct Port {
    std::uint32_t link;
    std::uint32_t first_end;
    std::uint32_t ends;
    double rate;
  };
  struct Ports {
    [[nodiscard]] std::span<const Port> of(std::uint32_t gpu) const {
      return {ports.data() + starts[gpu], ports.data() + starts[gpu + 1]};
    }

    std::vector<std::uint32_t> starts{0};
    std::vector<Port> ports;
  };
  /// The sender's port i goes with the receiver's port i + shift, and a cable between the two is used as well.
  struct Pairing {
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    std::uint32_t shift = 0;
    double rate = 0;     ///< Of the pairs that have a path.
    double squares = 0;  ///< The sum of their rates times their squared lengths, which favours even lengths.

    [[nodiscard]] bool beats(const Pairing& other) const {
      return rate != other.rate ? rate > other.rate : squares < other.squares;
    }
  };
  struct Host {
    std::vector<std::uint32_t> vertices;  ///< Its GPUs come first.
    std::uint32_t gpus = 0;
    std::optional<Maze> maze;
  };

  [[nodiscard]] std::uint32_t host_of(std::uint32_t vertex) const { return hosts_[graph_.node_of(vertex)]; }
  [[nodiscard]] double rate_of(std::uint32_t link) const { return fabric_.links()[link].gbytes_per_s; }
  void add_ports(std::span<const fabric::Graph::Arc> arcs, Ports& ports);
  Maze& inside(std::uint32_t gpu);
  Maze& everywhere();

  bool joins_inside(std::uint32_t from, std::uint32_t to);
  std::uint32_t trunks_between(const Port& out, const Port& in);
  [[nodiscard]] std::optional<std::uint32_t> cable_between(std::uint32_t from, std::uint32_t to) const;
  template <typename Visit>
  void for_each_pair(const Pairing& pairing, Visit visit);
  Pairing pair_ports(std::uint32_t from, std::uint32_t to);

  bool route_by_ports(std::uint32_t from, std::uint32_t to);
  bool route_by_neighbours(std::uint32_t from, std::uint32_t to);
  void route_through_gpus(std::uint32_t from, std::uint32_t to);
  void add_paths(std::uint32_t from, std::uint32_t to, const Pairing& pairing, double part);
  void add_trunks(const Port& out, const Port& in, std::uint32_t trunks, double part);

  const fabric::Fabric& fabric_;
  RoutingOptions options_;
  fabric::Graph graph_;
  std::vector<std::uint32_t> hosts_;
  std::vector<Host> interiors_;
  std::vector<std::uint32_t> places_;  ///< Of each vertex, in its host or among the network's switches.
  Ports outputs_;
  Ports inputs_;
  std::vector<std::uint32_t> port_ends_;
  std::optional<Maze> switches_;
  std::optional<Maze> everywhere_;

  Route route_;
  std::uint64_t hash_ = 0;
  std::vector<Pairing> detours_;
};

}  // namespace shunt::sim
