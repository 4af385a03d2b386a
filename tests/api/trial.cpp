#include "api/trial.hpp"

#include <stdexcept>

#include "support/seed.hpp"

namespace shunt::testing {
namespace {

/// Data repeats after this many elements, which keeps the reference cheap. Being prime, it divides no slice's size.
constexpr std::size_t kPeriod = 1021;

/// The finaliser of SplitMix64, over several values.
std::uint64_t mix(std::initializer_list<std::uint64_t> values) {
  std::uint64_t state = test_seed();
  for (const std::uint64_t value : values) {
    state += value + 0x9E3779B97F4A7C15;
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9;
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB;
    state ^= state >> 31;
  }
  return state;
}

template <typename Element>
Bytes periodic(DataType type, std::size_t count, Element element) {
  Bytes bytes(count * size_of(type));
  for (std::size_t index = 0; index < std::min(count, kPeriod); ++index) {
    write_element(type, bytes.data(), index, element(index));
  }
  for (std::size_t filled = kPeriod * size_of(type); filled < bytes.size(); filled *= 2) {
    std::memcpy(&bytes[filled], bytes.data(), std::min(filled, bytes.size() - filled));
  }
  return bytes;
}

bool reduces(Collective collective) { return std::ranges::count(kReducing, collective) > 0; }

/// A whole number so small that the sum of any `ranks` of them is exact in `type`.
double small_whole_number(DataType type, int ranks, std::uint64_t random) {
  const std::uint64_t limit = (std::uint64_t{2} << format_of(type).mantissa_bits) / ranks;
  return static_cast<double>(static_cast<std::int64_t>(random % (2 * limit + 1) - limit));
}

double small_power_of_two(std::uint64_t random) {
  constexpr std::array kPowers{2.0, -1.0, 0.5, -2.0, 1.0, -0.5};
  return kPowers.at(random % kPowers.size());
}

}  // namespace

std::vector<JobShape> every_shape() {
  std::vector<JobShape> shapes;
  for (int ranks = 1; ranks <= 8; ++ranks) shapes.push_back({ranks});
  for (int ranks = 2; ranks <= 8; ++ranks) shapes.push_back({ranks, 1, 2});
  shapes.insert(shapes.end(), {{3, 2, 1}, {4, 2, 2}, {5, 2, 2}, {7, 3, 2}, {8, 4, 2}});
  return shapes;
}

std::vector<JobShape> few_shapes() { return {{1}, {2}, {4}, {3, 1, 2}, {5, 2, 2}}; }

Bytes noise(std::size_t size, std::uint64_t key) {
  return periodic(DataType::uint8, size, [&](std::size_t index) { return mix({key, index}); });
}

Trial::Trial(const Communicator& communicator, const Call& call)
    : call_(call), rank_(communicator.rank()), ranks_(communicator.size()) {
  const Bits own_factor = factor(rank_);
  operation_.collective = call.collective;
  operation_.count = call.count;
  operation_.type = call.type;
  if (reduces(call.collective)) {
    operation_.reduction = call.op == ReduceOp::premul_sum ? premul_sum(&own_factor, call.type) : Reduction(call.op);
  }
  if (std::ranges::count(kRooted, call.collective) > 0) operation_.peer = call.root;
  lay_out();
}

void Trial::lay_out() {
  const std::size_t block_size = call_.count * size_of(call_.type);
  const bool in_place = call_.in_place == InPlace::yes || (call_.in_place == InPlace::on_odd_ranks && rank_ % 2 == 1);
  const auto misalignment = [&](int shift) { return call_.misaligned ? 1 + (call_.key + rank_ + shift) % 7 : 0; };
  input_ = GuardedBuffer(std::max(input_blocks(), in_place ? output_blocks() : 0) * block_size, misalignment(0));
  if (!in_place) output_ = GuardedBuffer(output_blocks() * block_size, misalignment(3));

  GuardedBuffer& output = in_place ? input_ : output_;
  const std::size_t input_start = in_place && input_blocks() < output_blocks() ? rank_ * block_size : 0;
  const std::size_t output_start = in_place && output_blocks() < input_blocks() ? rank_ * block_size : 0;
  operation_.input = input_.at(input_start);
  operation_.output = output.at(output_start);

  for (int block = 0; block < input_blocks(); ++block) {
    const auto element = [&](std::size_t index) { return input_element(rank_, block, index); };
    input_.fill(input_start + block * block_size, periodic(call_.type, call_.count, element));
  }
  const bool only_root_gets = call_.collective == Collective::reduce || call_.collective == Collective::gather;
  if (only_root_gets && rank_ != call_.root) return;
  for (int block = 0; block < output_blocks(); ++block) {
    const auto element = [&](std::size_t index) { return output_element(block, index); };
    output.expect(output_start + block * block_size, periodic(call_.type, call_.count, element));
  }
}

int Trial::input_blocks() const {
  const Collective kind = call_.collective;
  const bool scatters = kind == Collective::scatter && rank_ == call_.root;
  return kind == Collective::reduce_scatter || kind == Collective::all_to_all || scatters ? ranks_ : 1;
}

int Trial::output_blocks() const {
  const Collective kind = call_.collective;
  const bool gathers = kind == Collective::gather && rank_ == call_.root;
  return kind == Collective::all_gather || kind == Collective::all_to_all || gathers ? ranks_ : 1;
}

Bits Trial::factor(int rank) const {
  return encode(call_.type, is_floating(call_.type) ? small_power_of_two(rank) : 2 * rank - 3);
}

Bits Trial::input_element(int rank, int block, std::size_t index) const {
  const DataType type = call_.type;
  const std::uint64_t random = mix({call_.key, static_cast<std::uint64_t>(block * ranks_ + rank), index});
  if (!reduces(call_.collective)) return wrap(type, random);
  // Even factors would soon make every product zero.
  if (!is_floating(type)) return wrap(type, call_.op == ReduceOp::prod ? random | 1 : random);
  if (call_.op == ReduceOp::prod) return encode(type, small_power_of_two(random));
  const double term = small_whole_number(type, ranks_, random);
  return encode(type, call_.op == ReduceOp::premul_sum ? term / decode(type, factor(rank)) : term);
}

Bits Trial::reduced_element(int block, std::size_t index) const {
  const DataType type = call_.type;
  Bits result = 0;
  for (int rank = 0; rank < ranks_; ++rank) {
    Bits term = input_element(rank, block, index);
    if (call_.op == ReduceOp::premul_sum) term = combine(type, ReduceOp::prod, term, factor(rank));
    result = rank == 0 ? term : combine(type, call_.op, result, term);
  }
  return call_.op == ReduceOp::avg ? divide(type, result, ranks_) : result;
}

Bits Trial::output_element(int block, std::size_t index) const {
  switch (call_.collective) {
    case Collective::all_reduce:
    case Collective::reduce:
      return reduced_element(0, index);
    case Collective::reduce_scatter:
      return reduced_element(rank_, index);
    case Collective::broadcast:
      return input_element(call_.root, 0, index);
    case Collective::scatter:
      return input_element(call_.root, rank_, index);
    case Collective::all_to_all:
      return input_element(block, rank_, index);
    default:
      return input_element(block, 0, index);
  }
}

::testing::AssertionResult Trial::verify() const {
  ::testing::AssertionResult result = output_.verify() << " in the output";
  if (result) result = input_.verify() << " in the buffer of the input";
  if (result) return result;
  constexpr std::array kPlaces{"", ", in place", ", in place on odd ranks"};
  return result << ", after " << name_of(call_.collective) << " of " << call_.count << " " << name_of(call_.type)
                << ", " << name_of(call_.op) << ", root " << call_.root
                << kPlaces.at(static_cast<std::size_t>(call_.in_place)) << (call_.misaligned ? ", misaligned" : "");
}

void Checker::check(Call call) {
  call.key = ++calls_;
  const Trial trial(communicator_, call);
  communicator_.run(trial.operation());
  if (const auto result = trial.verify(); !result) throw std::runtime_error(result.message());
}

void Checker::check_varied(Call call) {
  // Plain counting would fall into step with the callers' loops, and pair each op with one variant only.
  const auto ranks = static_cast<std::uint64_t>(communicator_.size());
  const std::uint64_t turn = mix({calls_, ranks});
  call.in_place = static_cast<InPlace>(turn % 3);
  call.misaligned = turn / 3 % 2 == 1;
  call.root = static_cast<int>(turn / 6 % ranks);
  check(call);
}

}  // namespace shunt::testing
