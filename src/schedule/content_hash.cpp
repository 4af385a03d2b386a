#include "schedule/content_hash.hpp"

#include <initializer_list>
#include <string>

#include "base/hash.hpp"

namespace shunt::schedule {
namespace {

class Hasher {
 public:
  explicit Hasher(std::uint64_t seed) : hash_(seed) {}

  void add(std::initializer_list<std::size_t> words) {
    for (const std::size_t word : words) {
      for (int shift = 0; shift < 32; shift += 8) pending_ += static_cast<char>(word >> shift);
    }
    if (pending_.size() >= kChunkBytes) finish();
  }

  void add_list(const std::vector<std::uint32_t>& words) {
    add({words.size()});
    for (const std::uint32_t word : words) add({word});
  }

  std::uint64_t finish() {
    hash_ = hash_bytes(pending_, hash_);
    pending_.clear();
    return hash_;
  }

 private:
  static constexpr std::size_t kChunkBytes = 4096;

  std::uint64_t hash_;
  std::string pending_;
};

}  // namespace

std::uint64_t content_hash(const Model& model) {
  Hasher hasher(hash_bytes(model.name));
  hasher.add({static_cast<std::size_t>(model.collective), model.ranks, model.symmetry.size(), model.vts.size()});
  for (const Rotation& rotation : model.symmetry) hasher.add({rotation.stride, rotation.count});
  hasher.add_list(model.rank_order);
  if (model.min_bytes != 0 || model.max_bytes != 0) {
    hasher.add({model.min_bytes, model.min_bytes >> 32, model.max_bytes, model.max_bytes >> 32});
  }
  for (const VirtualTopology& vt : model.vts) {
    hasher.add({vt.share, vt.flows.size()});
    for (const Flow& flow : vt.flows) {
      hasher.add({flow.share, flow.source, flow.destination, flow.transfers.size()});
      hasher.add_list(flow.copy_shares);
      for (const Transfer& transfer : flow.transfers) {
        hasher.add({transfer.step, transfer.from, transfer.to, transfer.reduce ? 1U : 0U, transfer.rail,
                    transfer.from_value, transfer.to_value});
      }
    }
  }
  return hasher.finish();
}

}  // namespace shunt::schedule
