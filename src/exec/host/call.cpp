#include "exec/call.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "base/fail.hpp"
#include "exec/expert_call.hpp"

namespace shunt::exec {
namespace {

constexpr auto kAttention = static_cast<std::uint16_t>(ReduceOp::attention);

std::uint16_t op_of(const Reduction& reduction) {
  return reduction.op == ReduceOp::attention ? kAttention + reduction.row : static_cast<std::uint16_t>(reduction.op);
}

std::string describe_op(std::uint16_t op) {
  if (op < kAttention) return std::string(name_of(static_cast<ReduceOp>(op)));
  return fmt::format("attention in rows of {}", op - kAttention);
}

}  // namespace

bool swaps_blocks(const schedule::Program& program) {
  return std::ranges::all_of(program.lanes, [&](const wire::Lane& lane) {
    std::set<std::uint32_t> peers;
    const auto is_plain = [&](const wire::Instruction& instruction) {
      const wire::Piece& piece = program.pieces[lane.pieces.begin + instruction.piece];
      if (instruction.step != 0 || instruction.ends_message == 0 || piece.begin != 0 || piece.end != wire::kWhole)
        return false;
      if (instruction.route == wire::kNone) return piece.input_block == piece.output_block;
      return instruction.target != wire::kMessage || peers.insert(program.routes[instruction.route].peer).second;
    };
    const std::span all(program.instructions);
    return lane.scratch.count == 0 && std::ranges::all_of(all.subspan(lane.sends.begin, lane.sends.count), is_plain) &&
           std::ranges::all_of(all.subspan(lane.receives.begin, lane.receives.count), is_plain);
  });
}

Buffers buffers_used(const Operation& operation, std::uint32_t rank) {
  using enum Collective;
  const Collective collective = operation.collective;
  if (is_expert_exchange(collective)) return {operation.input, operation.output};
  const auto has_elements = [&](const std::vector<Extent>& blocks) {
    if (collective != all_to_all_v) return collective != barrier && operation.count > 0;
    return std::ranges::any_of(blocks, [](const Extent& block) { return block.count > 0; });
  };
  const bool is_leaf = operation.peer != static_cast<int>(rank);
  const bool reads = collective != receive && !(is_leaf && (collective == broadcast || collective == scatter));
  const bool writes = collective != send && !(is_leaf && (collective == reduce || collective == gather));
  return {reads && has_elements(operation.input_blocks) ? operation.input : nullptr,
          writes && has_elements(operation.output_blocks) ? operation.output : nullptr};
}

std::vector<std::pair<const void*, const char*>> further_buffers(const Operation& operation, std::uint32_t rank) {
  if (reduces(operation.collective) && operation.reduction.op == ReduceOp::attention) {
    const Buffers used = buffers_used(operation, rank);
    return {{used.input != nullptr ? operation.reduction.log_sums : nullptr, "array of log-sums"},
            {used.output != nullptr ? operation.reduction.merged_log_sums : nullptr, "array of merged log-sums"}};
  }
  if (!is_expert_exchange(operation.collective)) return {};
  const ExpertArguments& exchange = operation.exchange;
  return {{exchange.routing.data(), "routing"},
          {exchange.choices, "array of choices"},
          {exchange.weights, "array of weights"},
          {exchange.received_choices, "array of received choices"},
          {exchange.received_weights, "array of received weights"},
          {exchange.received_counts, "array of received counts"}};
}

bool is_in_place(const Operation& operation, std::size_t bytes) {
  const auto input = reinterpret_cast<std::uintptr_t>(operation.input);
  const auto output = reinterpret_cast<std::uintptr_t>(operation.output);
  const bool has_larger_input =
      operation.collective == Collective::reduce_scatter || operation.collective == Collective::scatter;
  return (has_larger_input ? output - input : input - output) < bytes;
}

std::size_t bytes_to_preserve(const Operation& operation, std::uint32_t ranks) {
  if (operation.input != operation.output) return 0;
  if (operation.collective == Collective::all_to_all) return operation.count * ranks * size_of(operation.type);
  if (operation.collective != Collective::all_to_all_v) return 0;
  std::size_t count = 0;
  for (const Extent& block : operation.input_blocks) {
    if (block.count > 0) count = std::max(count, block.offset + block.count);
  }
  return count * size_of(operation.type);
}

Divisors divisors_of(const Operation& operation, std::uint32_t ranks) {
  if (operation.reduction.op != ReduceOp::avg) return {};
  const double input = is_floating(operation.type) ? std::bit_ceil(ranks) : 1;
  return {input, ranks / input};
}

wire::Signature signature_of(const Operation& operation) {
  if (is_expert_exchange(operation.collective)) return exchange_signature(operation);
  const Collective collective = is_transfer(operation.collective) ? Collective::send : operation.collective;
  wire::Signature signature{.collective = static_cast<std::uint8_t>(collective)};
  if (collective == Collective::barrier) return signature;
  signature.type = static_cast<std::uint8_t>(operation.type);
  if (collective != Collective::all_to_all_v) signature.count = operation.count;
  if (is_rooted(collective)) signature.root = static_cast<std::uint32_t>(operation.peer);
  if (collective == Collective::send) signature.root = operation.tag;
  if (reduces(collective)) signature.op = op_of(operation.reduction);
  return signature;
}

std::string describe(const wire::Signature& signature) {
  const auto collective = static_cast<Collective>(signature.collective);
  const auto type = static_cast<DataType>(signature.type);
  if (is_expert_exchange(collective) && type <= DataType::float8_e5m2) return describe_exchange(signature);
  if (collective > Collective::receive || type > DataType::float8_e5m2 || signature.op > kAttention + kLongestRow) {
    return "a malformed call";
  }
  if (collective == Collective::barrier) return "barrier";
  if (collective == Collective::all_to_all_v) return fmt::format("all_to_all_v({})", name_of(type));
  std::string text = fmt::format("{}({} x {}", name_of(collective), signature.count, name_of(type));
  if (reduces(collective)) text += fmt::format(", {}", describe_op(signature.op));
  if (is_rooted(collective)) text += fmt::format(", root {}", signature.root);
  if (collective == Collective::send && signature.root != 0) text += fmt::format(", tag {}", signature.root);
  return text + ")";
}

CallsDiffer::CallsDiffer(std::uint64_t number, std::uint32_t rank, const wire::Signature& own_call, std::uint32_t other,
                         const wire::Signature& other_call)
    : Error(ErrorCode::invalid_usage,
            fmt::format("ranks differ in collective {}: rank {} called {}, but rank {} called {}", number, rank,
                        describe(own_call), other, describe(other_call))),
      call(number),
      own(own_call),
      peer(other),
      theirs(other_call) {}

void fail_as_different(std::uint64_t call, std::uint32_t rank, const wire::Signature& own, std::uint32_t peer,
                       const wire::Signature& theirs) {
  throw CallsDiffer(call, rank, own, peer, theirs);
}

}  // namespace shunt::exec
