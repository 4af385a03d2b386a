#include "sim/rounds.hpp"

#include <algorithm>

namespace shunt::sim {
namespace {

/// A call of so little work is quick as it is.
constexpr std::uint64_t kQuickWork = 1U << 18;

}  // namespace

std::uint64_t choose_rounds(const schedule::Cost& cost, std::uint64_t block_bytes, std::uint64_t executor_rounds,
                            std::uint64_t round_work, double tolerance) {
  // The cost model knows nothing of a schedule over a link that is dead at the start.
  if (cost.nanoseconds(block_bytes) == schedule::Cost::kNever) return executor_rounds;
  const std::uint64_t finest = std::min(executor_rounds, cost.most_rounds(block_bytes));
  if (tolerance == 0) return finest;
  const double allowed = static_cast<double>(cost.nanoseconds(block_bytes, finest)) * (1 + tolerance);
  std::uint64_t rounds = std::max<std::uint64_t>(kQuickWork / (round_work + 1), 1);
  while (rounds<finest&& static_cast<double>(cost.nanoseconds(block_bytes, rounds))> allowed) {
    rounds += rounds / 8 + 1;
  }
  return std::min(rounds, finest);
}

}  // namespace shunt::sim
