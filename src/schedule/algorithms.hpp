// The built-in algorithms, each as the flows of one VT on rail 0. docs/schedules.md describes them.
#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"

namespace shunt::schedule {

/// The positions to make flows for. Those of one host are adjacent.
struct Job {
  Collective collective;
  std::uint32_t size;
  std::vector<std::uint32_t> host_sizes;
};

struct Design {
  std::vector<Rotation> symmetry;
  std::vector<Flow> flows;
};

Design ring(const Job& job);
Design double_binary_tree(const Job& job);
Design halving_doubling(const Job& job);
/// In an all-reduce this is one flow, whose copy p is owned by position p.
Design direct(const Job& job);
Design trivance(const Job& job);
Design recursive_doubling(const Job& job);
Design trivance_latency(const Job& job);
Design two_level(const Job& job);

}  // namespace shunt::schedule
