#include "cli/bench/case.hpp"

namespace shunt::cli {
namespace {

bool has_blocks(Collective collective) {
  return collective == Collective::all_gather || collective == Collective::reduce_scatter ||
         collective == Collective::gather || collective == Collective::scatter ||
         collective == Collective::all_to_all || collective == Collective::all_to_all_v;
}

}  // namespace

bool reduces(Collective collective) {
  return collective == Collective::all_reduce || collective == Collective::reduce_scatter ||
         collective == Collective::reduce;
}

bool has_root(Collective collective) {
  return collective == Collective::broadcast || collective == Collective::reduce || collective == Collective::gather ||
         collective == Collective::scatter;
}

std::size_t Case::count() const {
  constexpr std::size_t kBlockAlignment = 16;
  if (collective == Collective::barrier) return 0;
  if (!has_blocks(collective)) return requested_bytes / size_of(type);
  const std::size_t block = requested_bytes / ranks;
  return (aligns_blocks ? block / kBlockAlignment * kBlockAlignment : block) / size_of(type);
}

std::size_t Case::total_count() const { return has_blocks(collective) ? count() * ranks : count(); }

bool Case::may_be_lossy() const {
  const bool adds = op == ReduceOp::sum || op == ReduceOp::avg || op == ReduceOp::premul_sum;
  const bool has_type = type == DataType::float32 || type == DataType::bfloat16 || type == DataType::float16;
  return lossy_error > 0 && collective == Collective::all_reduce && adds && has_type;
}

double Case::algorithm_bandwidth(double seconds) const { return static_cast<double>(bytes()) / seconds / 1e9; }

double Case::bus_bandwidth(double seconds) const {
  const double others = static_cast<double>(ranks - 1) / ranks;
  const double factor = collective == Collective::all_reduce ? 2 * others : has_blocks(collective) ? others : 1;
  return algorithm_bandwidth(seconds) * factor;
}

}  // namespace shunt::cli
