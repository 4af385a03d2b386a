#include "runtime/arguments.hpp"

#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "exec/call.hpp"
#include "exec/expert_call.hpp"
#include "runtime/expert_arguments.hpp"

namespace shunt::runtime {
namespace {

/// No buffer is larger, and sums of such sizes cannot overflow.
constexpr std::size_t kMaxBytes = std::size_t{1} << 56;
/// Its nanoseconds do not overflow.
constexpr std::chrono::years kLongestTimeout{100};

template <typename... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void refuse_call(const Operation& operation,
                                                        fmt::format_string<Arguments...> format,
                                                        Arguments&&... arguments) {
  fail(ErrorCode::invalid_argument, "{}: {}", name_of(operation.collective),
       fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// How many blocks of `count` elements each buffer holds on one rank.
struct Blocks {
  std::size_t input;
  std::size_t output;
};

[[gnu::always_inline]] inline Blocks blocks_of(Collective collective, bool is_root, std::size_t ranks) {
  const std::size_t at_root = is_root ? 1 : 0;
  switch (collective) {
    case Collective::all_reduce:
      return {1, 1};
    case Collective::all_gather:
      return {1, ranks};
    case Collective::reduce_scatter:
      return {ranks, 1};
    case Collective::broadcast:
      return {at_root, 1};
    case Collective::reduce:
      return {1, at_root};
    case Collective::gather:
      return {1, at_root * ranks};
    case Collective::scatter:
      return {at_root * ranks, 1};
    case Collective::all_to_all:
      return {ranks, ranks};
    case Collective::send:
      return {1, 0};
    case Collective::receive:
      return {0, 1};
    default:
      return {0, 0};
  }
}

struct Region {
  std::uintptr_t begin;
  std::uintptr_t end;
  bool written;
};

[[gnu::always_inline]] inline Region region_of(const Operation& operation, bool written, std::size_t offset_bytes,
                                               std::size_t bytes) {
  const void* buffer = written ? operation.output : operation.input;
  if (bytes > 0 && buffer == nullptr) refuse_call(operation, "the {} buffer is null", written ? "output" : "input");
  const std::uintptr_t begin = reinterpret_cast<std::uintptr_t>(buffer) + offset_bytes;
  return {begin, begin + bytes, written};
}

/// The bytes of `count` elements, if a buffer can hold so many blocks of them.
[[gnu::always_inline]] inline std::size_t checked_bytes(const Operation& operation, std::size_t count,
                                                        std::size_t blocks) {
  const std::size_t element = size_of(operation.type);
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, blocks * element, &bytes) || bytes > kMaxBytes) {
    refuse_call(operation, "{} elements of {} are more than a buffer can hold", count, name_of(operation.type));
  }
  return count * element;
}

void check_even_buffers(const Operation& operation, std::uint32_t rank, std::uint32_t ranks) {
  const Blocks most = blocks_of(operation.collective, true, ranks);
  const std::size_t block = checked_bytes(operation, operation.count, std::max(most.input, most.output));
  const bool is_leaf = exec::is_rooted(operation.collective) && operation.peer != static_cast<int>(rank);
  const Blocks blocks = is_leaf ? blocks_of(operation.collective, false, ranks) : most;
  const Region input = region_of(operation, false, 0, blocks.input * block);
  const Region output = region_of(operation, true, 0, blocks.output * block);
  if (std::max(input.begin, output.begin) >= std::min(input.end, output.end)) return;

  const std::size_t own_block = rank * block;
  const bool in_place = input.begin + (blocks.input > blocks.output ? own_block : 0) ==
                        output.begin + (blocks.output > blocks.input ? own_block : 0);
  if (!in_place) refuse_call(operation, "the input and output buffers overlap, but not as an in-place call requires");
}

[[gnu::noinline]] void check_attention(const Operation& operation, std::uint32_t rank) {
  const Reduction& reduction = operation.reduction;
  if (!is_floating(operation.type) || size_of(operation.type) > sizeof(float)) {
    fail(ErrorCode::unsupported, "{}: attention merges floating-point types of up to 32 bits, and not {}",
         name_of(operation.collective), name_of(operation.type));
  }
  if (reduction.row == 0 || reduction.row > exec::kLongestRow) {
    refuse_call(operation, "a row of attention has {} elements, but must have 1 to {}", reduction.row,
                exec::kLongestRow);
  }
  if (operation.count % reduction.row != 0) {
    refuse_call(operation, "the count, {}, is not a multiple of the row, {}", operation.count, reduction.row);
  }
  if (operation.count > 0 && reduction.log_sums == nullptr) refuse_call(operation, "the log-sums are null");
  if (exec::buffers_used(operation, rank).output == nullptr || reduction.merged_log_sums == nullptr) return;
  const Region output = region_of(operation, true, 0, operation.count * size_of(operation.type));
  const auto merged = reinterpret_cast<std::uintptr_t>(reduction.merged_log_sums);
  if (merged < output.end && output.begin < merged + operation.count / reduction.row * sizeof(float)) {
    refuse_call(operation, "the merged log-sums overlap the output buffer");
  }
}

[[gnu::noinline]] void check_uneven_buffers(const Operation& operation, std::uint32_t rank, std::uint32_t ranks) {
  std::vector<Region> regions;
  for (const bool written : {false, true}) {
    const std::vector<Extent>& blocks = written ? operation.output_blocks : operation.input_blocks;
    if (blocks.size() != ranks) {
      refuse_call(operation, "{} {} blocks were given for {} ranks", blocks.size(), written ? "output" : "input",
                  ranks);
    }
    for (const Extent& block : blocks) {
      if (block.count == 0) continue;
      const std::size_t bytes = checked_bytes(operation, block.count, 1);
      const Region region = region_of(operation, written, checked_bytes(operation, block.offset, 1), bytes);
      if (written || operation.input != operation.output) regions.push_back(region);
    }
  }
  if (operation.input_blocks[rank].count != operation.output_blocks[rank].count) {
    refuse_call(operation, "rank {} sends itself {} elements, but expects {}", rank, operation.input_blocks[rank].count,
                operation.output_blocks[rank].count);
  }
  std::ranges::sort(regions, {}, &Region::begin);
  std::uintptr_t end_of_any = 0;
  std::uintptr_t end_of_written = 0;
  for (const Region& region : regions) {
    if (region.begin < (region.written ? end_of_any : end_of_written)) {
      refuse_call(operation, "an output block overlaps another block");
    }
    end_of_any = std::max(end_of_any, region.end);
    if (region.written) end_of_written = region.end;
  }
}

}  // namespace

void check_arguments(const Operation& operation, std::uint32_t rank, std::uint32_t ranks) {
  const Collective collective = operation.collective;
  if (collective > Collective::combine) {
    fail(ErrorCode::invalid_argument, "{} is not a kind of operation", static_cast<int>(collective));
  }
  if (operation.timeout.count() < 0 || operation.timeout > kLongestTimeout) {
    refuse_call(operation, "the timeout is {} ms, but must be from 0 to 100 years", operation.timeout.count());
  }
  if (operation.sender != nullptr && collective != Collective::receive)
    refuse_call(operation, "only a receive has a sender");
  if (collective == Collective::barrier) return;
  if (operation.type > DataType::float8_e5m2)
    refuse_call(operation, "{} is not a data type", static_cast<int>(operation.type));
  if (exec::reduces(collective) && operation.reduction.op > ReduceOp::attention) {
    refuse_call(operation, "{} is not a reduction", static_cast<int>(operation.reduction.op));
  }
  const Reduction& reduction = operation.reduction;
  if (exec::reduces(collective) && reduction.op == ReduceOp::premul_sum && reduction.factor_type != operation.type) {
    refuse_call(operation, "the factor is not of the call's type, {}", name_of(operation.type));
  }
  const bool rooted = exec::is_rooted(collective);
  if ((rooted || exec::is_transfer(collective)) && static_cast<std::uint32_t>(operation.peer) >= ranks) {
    refuse_call(operation, "the {} is {}, but the ranks are 0 to {}", rooted ? "root" : "peer", operation.peer,
                ranks - 1);
  }
  if (exec::is_expert_exchange(collective)) return check_expert_exchange(operation, ranks);
  if (collective == Collective::all_to_all_v) return check_uneven_buffers(operation, rank, ranks);
  check_even_buffers(operation, rank, ranks);
  if (exec::reduces(collective) && reduction.op == ReduceOp::attention) check_attention(operation, rank);
}

void check_rule(const Rule& rule) {
  if (rule.min_bytes > rule.max_bytes) {
    fail(ErrorCode::invalid_argument, "the rule for '{}' has min_bytes above max_bytes", rule.schedule);
  }
  for (const Condition& condition : rule.when) {
    if (condition.attribute.empty())
      fail(ErrorCode::invalid_argument, "a condition for '{}' names no attribute", rule.schedule);
    if (!(condition.at_least <= condition.at_most)) {
      fail(ErrorCode::invalid_argument, "no value of '{}' lies between {} and {}", condition.attribute,
           condition.at_least, condition.at_most);
    }
  }
}

std::size_t larger_buffer_bytes(const Operation& operation, std::uint32_t ranks) {
  const Blocks blocks = blocks_of(operation.collective, true, ranks);
  const std::size_t count = std::max(blocks.input, blocks.output) * operation.count;
  return count == 0 ? 0 : count * size_of(operation.type);
}

}  // namespace shunt::runtime
