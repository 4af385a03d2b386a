#include "schedule/msccl/dataflow.hpp"

#include <algorithm>

#include "base/hash.hpp"

namespace shunt::schedule::msccl {

Dataflow trace(std::vector<Transfer> transfers, const std::vector<std::uint32_t>& output_ranks) {
  Dataflow dataflow;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> values;
  const auto read = [&](std::uint32_t rank, std::uint32_t value) {
    const auto [entry, is_input] = values.try_emplace({rank, value});
    if (is_input) entry->second = dataflow.add({rank});
    return entry->second;
  };
  std::ranges::stable_sort(transfers, {}, &Transfer::step);
  for (std::size_t begin = 0, end = 0; begin < transfers.size(); begin = end) {
    std::vector<std::uint32_t> sources;
    for (; end < transfers.size() && transfers[end].step == transfers[begin].step; ++end) {
      sources.push_back(read(transfers[end].from, transfers[end].from_value));
    }
    for (std::size_t index = begin; index < end; ++index) {
      const Transfer& transfer = transfers[index];
      const std::uint32_t source = sources[index - begin];
      const std::uint32_t operand = transfer.reduce ? read(transfer.to, transfer.to_value) : kNone;
      const bool is_local_copy = transfer.from == transfer.to && !transfer.reduce;
      values[{transfer.to, transfer.to_value}] =
          is_local_copy ? source : dataflow.add({transfer.to, source, operand, transfer.step});
    }
  }
  for (const std::uint32_t rank : output_ranks) dataflow.outputs[rank] = read(rank, 0);
  return dataflow;
}

std::vector<std::uint64_t> histories(const Dataflow& dataflow) {
  std::vector<std::uint64_t> hashes;
  hashes.reserve(dataflow.nodes.size());
  const auto of = [&](std::uint32_t node) { return node == kNone ? 0 : hashes[node]; };
  for (const Node& node : dataflow.nodes) {
    hashes.push_back(hash_combine(hash_combine(node.rank, of(node.source)), of(node.operand)));
  }
  return hashes;
}

std::uint64_t fingerprint(const Dataflow& dataflow) {
  const std::vector<std::uint64_t> hashes = histories(dataflow);
  std::uint64_t result = 0;
  for (std::size_t index = 0; index < hashes.size(); ++index) {
    if (!dataflow.nodes[index].is_input()) result += hashes[index];
  }
  for (const auto& [rank, node] : dataflow.outputs) result = hash_combine(result, hashes[node]);
  return result;
}

}  // namespace shunt::schedule::msccl
