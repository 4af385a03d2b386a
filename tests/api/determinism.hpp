// Reductions of random floats, checked bit for bit against the order that deterministic mode promises.
#pragma once

#include <random>
#include <span>

#include "api/trial.hpp"
#include "support/seed.hpp"

namespace shunt::testing {

class RandomSum {
 public:
  RandomSum(const JobShape& shape, int rank, const Call& call)
      : shape_(shape),
        rank_(rank),
        call_(call),
        blocks_(call.collective == Collective::reduce_scatter ? shape.ranks : 1),
        input_(blocks_ * call.count * size_of(call.type), 0),
        output_(call.count * size_of(call.type), 0) {
    std::array<Bits, kPeriod> terms{};
    for (std::size_t index = 0; index < kPeriod; ++index) terms[index] = term(rank, index);
    for (std::size_t index = 0; index < blocks_ * call.count; ++index)
      write_element(call.type, input_.at(0), index, terms[index % kPeriod]);
  }

  std::array<GuardedBuffer*, 2> buffers() { return {&input_, &output_}; }

  [[nodiscard]] Operation operation() {
    return {call_.collective, input_.at(0), output_.at(0), call_.count, call_.type, {call_.op}, call_.root, {}, {}};
  }

  [[nodiscard]] std::size_t wrong_elements() {
    if (call_.collective == Collective::reduce && rank_ != call_.root) return 0;
    std::array<Bits, kPeriod> sums{};
    for (std::size_t index = 0; index < kPeriod; ++index) sums[index] = sum(index);
    const std::size_t first = blocks_ > 1 ? rank_ * call_.count : 0;
    std::size_t wrong = 0;
    for (std::size_t index = 0; index < call_.count; ++index) {
      wrong += read_element(call_.type, output_.at(0), index) != sums[(first + index) % kPeriod] ? 1 : 0;
    }
    return wrong;
  }

 private:
  /// The data repeats after this many elements. It does not depend on the count, so calls of all sizes must agree.
  static constexpr std::size_t kPeriod = 101;

  [[nodiscard]] Bits term(int rank, std::size_t index) const {
    std::minstd_rand random(test_seed() + 1000003 * index + 7919 * static_cast<std::size_t>(rank));
    random.discard(3);
    return encode(call_.type, std::uniform_real_distribution(-3.0, 3.0)(random));
  }

  /// Splits at the largest power of two, which is the documented order said another way.
  [[nodiscard]] Bits sum_of(std::span<const Bits> terms) const {
    if (terms.size() == 1) return terms.front();
    const std::size_t half = std::bit_floor(terms.size() - 1);
    return combine(call_.type, call_.op, sum_of(terms.first(half)), sum_of(terms.subspan(half)));
  }

  [[nodiscard]] Bits sum(std::size_t index) const {
    const int per_host = shape_.ranks_per_host > 0 ? shape_.ranks_per_host : shape_.ranks;
    std::vector<Bits> hosts;
    for (int first = 0; first < shape_.ranks; first += per_host) {
      std::vector<Bits> terms;
      for (int rank = first; rank < std::min(first + per_host, shape_.ranks); ++rank)
        terms.push_back(term(rank, index));
      hosts.push_back(sum_of(terms));
    }
    return sum_of(hosts);
  }

  const JobShape& shape_;
  int rank_;
  Call call_;
  std::size_t blocks_;
  GuardedBuffer input_;
  GuardedBuffer output_;
};

/// Every reducing collective in bfloat16 and float, at each count, with a root that is not the first rank.
inline std::vector<Call> random_sums(const JobShape& shape, std::initializer_list<std::size_t> counts) {
  std::vector<Call> calls;
  for (const Collective collective : kReducing) {
    for (const DataType type : {DataType::bfloat16, DataType::float32}) {
      for (const std::size_t count : counts) {
        const int root = collective == Collective::reduce ? static_cast<int>(calls.size()) % shape.ranks : 0;
        calls.push_back({collective, type, count % 2 == 0 ? ReduceOp::sum : ReduceOp::prod, count, root});
      }
    }
  }
  return calls;
}

}  // namespace shunt::testing
