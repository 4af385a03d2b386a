#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "shunt/error.hpp"
#include "shunt/types.hpp"

namespace shunt {

/// How elements are combined. A ReduceOp converts to it.
struct Reduction {
  Reduction(ReduceOp reduce_op = ReduceOp::sum) : op(reduce_op) {}  // NOLINT(google-explicit-constructor)

  ReduceOp op;
  std::array<std::byte, 8> factor{};  ///< For premul_sum: one element of the call's type.
  DataType factor_type{};
  const void* device_factor = nullptr;  ///< If not null, the kernel reads the factor from here when it runs.
  std::size_t row = 0;                  ///< These three are for attention.
  const float* log_sums = nullptr;
  float* merged_log_sums = nullptr;
};

/// A sum in which this rank's input is first multiplied by `*factor`, an element of `type` that is copied now.
inline Reduction premul_sum(const void* factor, DataType type) {
  if (factor == nullptr) throw Error(ErrorCode::invalid_argument, "the factor is null");
  Reduction reduction(ReduceOp::premul_sum);
  reduction.factor_type = type;
  if (type <= DataType::float8_e5m2) std::memcpy(reduction.factor.data(), factor, size_of(type));
  return reduction;
}

/// Likewise for Communicator::enqueue, with the factor in device memory.
inline Reduction premul_sum_on_device(const void* factor, DataType type) {
  if (factor == nullptr) throw Error(ErrorCode::invalid_argument, "the factor is null");
  Reduction reduction(ReduceOp::premul_sum);
  reduction.factor_type = type;
  reduction.device_factor = factor;
  return reduction;
}

/// Merges partial attention outputs, each computed over one shard of the keys, into the output over all keys.
///
/// The buffers hold rows of `row` floating-point elements: one query's output in one head, normalised over the shard.
/// `log_sums` has the natural logarithm of the sum of exp(score) for each row of the input. It is minus infinity where
/// the shard is empty, and that row is then ignored. `merged_log_sums` gets the same for each row of the output, and
/// may be null. A row that is empty on all ranks becomes zeros.
inline Reduction merge_attention(std::size_t row, const float* log_sums, float* merged_log_sums = nullptr) {
  Reduction reduction(ReduceOp::attention);
  reduction.row = row;
  reduction.log_sums = log_sums;
  reduction.merged_log_sums = merged_log_sums;
  return reduction;
}

/// Where one rank's block lies in a buffer, in elements.
struct Extent {
  std::size_t offset = 0;
  std::size_t count = 0;
};

/// A mixture-of-experts layer, the same on all ranks. Each rank holds `count / ranks` consecutive experts.
struct Experts {
  int count = 0;
  int top_k = 0;             ///< How many each token chooses.
  std::size_t capacity = 0;  ///< The most tokens that one rank dispatches in a call.
};

/// What a dispatch or combine needs beside its rows. The functions of shunt/experts.hpp fill it in.
struct ExpertArguments {
  Experts experts;
  std::size_t width = 0;  ///< The elements of a row.
  std::span<std::byte> routing;
  const std::int64_t* choices = nullptr;
  const float* weights = nullptr;
  std::int64_t* received_choices = nullptr;
  float* received_weights = nullptr;
  std::int64_t* received_counts = nullptr;
};

/// Describes one call, for a Communicator to run, start or enqueue. Make one with the functions below.
///
/// Counts are in elements. Buffers need no alignment, and belong to Shunt until the call completes. Input and output
/// either do not overlap or are in place as each function describes; ranks may differ in that.
struct Operation {
  Collective collective = Collective::barrier;
  const void* input = nullptr;
  void* output = nullptr;
  std::size_t count = 0;
  DataType type = DataType::uint8;
  Reduction reduction;
  int peer = 0;  ///< The root, or the other end of a send or receive.
  std::vector<Extent> input_blocks;
  std::vector<Extent> output_blocks;
  std::uint32_t tag = 0;  ///< Of a send or receive.
  int* sender = nullptr;  ///< If not null, a receive ignores `peer` and writes here which rank it heard from.
  std::chrono::milliseconds timeout{};  ///< For how long it may make no progress. 0 stands for SHUNT_TIMEOUT.
  ExpertArguments exchange;
};

/// In place: `input == output`.
inline Operation all_reduce(const void* input, void* output, std::size_t count, DataType type,
                            Reduction reduction = {}) {
  return {Collective::all_reduce, input, output, count, type, reduction, 0, {}, {}};
}

/// The output holds `count` elements from each rank. In place: the input is this rank's block of the output.
inline Operation all_gather(const void* input, void* output, std::size_t count, DataType type) {
  return {Collective::all_gather, input, output, count, type, {}, 0, {}, {}};
}

/// The input holds `count` elements for each rank. In place: the output is this rank's block of the input.
inline Operation reduce_scatter(const void* input, void* output, std::size_t count, DataType type,
                                Reduction reduction = {}) {
  return {Collective::reduce_scatter, input, output, count, type, reduction, 0, {}, {}};
}

/// Only the root's input is read. In place: `input == output`.
inline Operation broadcast(const void* input, void* output, std::size_t count, DataType type, int root) {
  return {Collective::broadcast, input, output, count, type, {}, root, {}, {}};
}

/// Only the root's output is written. In place: `input == output`.
inline Operation reduce(const void* input, void* output, std::size_t count, DataType type, Reduction reduction,
                        int root) {
  return {Collective::reduce, input, output, count, type, reduction, root, {}, {}};
}

/// The root's output holds `count` elements from each rank. In place: the root's input is its block of the output.
inline Operation gather(const void* input, void* output, std::size_t count, DataType type, int root) {
  return {Collective::gather, input, output, count, type, {}, root, {}, {}};
}

/// The root's input holds `count` elements for each rank. In place: the root's output is its block of the input.
inline Operation scatter(const void* input, void* output, std::size_t count, DataType type, int root) {
  return {Collective::scatter, input, output, count, type, {}, root, {}, {}};
}

/// Both buffers hold `count` elements for each rank. In place: `input == output`, which may cost a copy of the input.
inline Operation all_to_all(const void* input, void* output, std::size_t count, DataType type) {
  return {Collective::all_to_all, input, output, count, type, {}, 0, {}, {}};
}

/// Sends `input_blocks[r]` to rank r and receives `output_blocks[r]` from it. In place it copies the input.
inline Operation all_to_all_v(const void* input, std::vector<Extent> input_blocks, void* output,
                              std::vector<Extent> output_blocks, DataType type) {
  return {Collective::all_to_all_v, input, output, 0, type, {}, 0, std::move(input_blocks), std::move(output_blocks)};
}

inline Operation barrier() { return {}; }

/// Matches the peer's receives of this tag, in order. May wait for the receive, so start exchanges as a group.
inline Operation send(const void* input, std::size_t count, DataType type, int peer, std::uint32_t tag = 0) {
  return {Collective::send, input, nullptr, count, type, {}, peer, {}, {}, tag};
}

/// On the host it passes over earlier messages of other tags, which are kept in memory until they are received. On a
/// device messages match in order, and a tag that differs is an error.
inline Operation receive(void* output, std::size_t count, DataType type, int peer, std::uint32_t tag = 0) {
  return {Collective::receive, nullptr, output, count, type, {}, peer, {}, {}, tag};
}

/// Takes a message of this tag from whichever rank sends one, and sets `sender`. It connects to every rank. Host only.
inline Operation receive_from_any(void* output, std::size_t count, DataType type, int& sender, std::uint32_t tag = 0) {
  return {Collective::receive, nullptr, output, count, type, {}, 0, {}, {}, tag, &sender};
}

}  // namespace shunt
