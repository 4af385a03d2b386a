#include "exec/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/copy.hpp"
#include "kernels/attention.hpp"
#include "kernels/quantise.hpp"

namespace shunt::exec {

void Arithmetic::start(const Operation& operation, std::uint32_t ranks, wire::Encoding encoding, std::uint64_t call) {
  operation_ = &operation;
  encoding_ = encoding;
  call_ = call;
  scales_input_ = false;
  divisors_ = {};
  if (!reduces(operation.collective)) return;
  const ReduceOp op = operation.reduction.op;
  element_shift_ = std::countr_zero(size_of(operation.type));
  combine_ = kernels::combine_kernel(operation.type, op);
  divisors_ = divisors_of(operation, ranks);
  scales_input_ = op == ReduceOp::premul_sum || divisors_.input != 1;
}

void Arithmetic::copy(Target target, Operand source, std::size_t size) const {
  if (!source.is_input || !scales_input_) {
    if (target.bytes == source.bytes) return;
    if (!target.streams) return copy_bytes(target.bytes, source.bytes, size);
    stream_bytes(target.bytes, source.bytes, size);
    finish_streaming();
  } else if (operation_->reduction.op == ReduceOp::avg) {
    kernels::divide_kernel(operation_->type)(target.bytes, source.bytes, divisors_.input, size >> element_shift_);
  } else {
    const std::byte* factor = operation_->reduction.factor.data();
    kernels::multiply_kernel(operation_->type)(target.bytes, source.bytes, factor, size >> element_shift_);
  }
}

// A contribution enters a sum once, so at most one operand of an instruction uses the buffer.
const std::byte* Arithmetic::scaled(Operand operand, std::size_t size) {
  if (!operand.is_input || !scales_input_) return operand.bytes;
  if (scaled_.size() < size) scaled_.resize(size);
  copy({scaled_.data()}, operand, size);
  return scaled_.data();
}

void Arithmetic::combine(Target target, Operand source, Operand operand, std::size_t size, std::size_t position) {
  if (encoding_ == wire::Encoding::lossy) {
    kernels::quantiser().add(target.bytes, source.bytes, operand.bytes, size / wire::kCacheLine,
                             {call_, position / wire::kCacheLine});
  } else if (encoding_ == wire::Encoding::attention) {
    kernels::merge_attention_records(target.bytes, source.bytes, operand.bytes, size / wire::kCacheLine);
  } else if (target.streams && target.bytes != source.bytes && target.bytes != operand.bytes) {
    combine_and_stream(target.bytes, scaled(source, size), scaled(operand, size), size);
  } else {
    combine_(target.bytes, scaled(source, size), scaled(operand, size), size >> element_shift_);
  }
}

// Passing through the first cache costs little, and spares a second form of every kernel.
void Arithmetic::combine_and_stream(std::byte* target, const std::byte* left, const std::byte* right,
                                    std::size_t size) const {
  alignas(wire::kCacheLine) std::array<std::byte, 1024> results;
  for (std::size_t done = 0; done < size; done += results.size()) {
    const std::size_t part = std::min(results.size(), size - done);
    combine_(results.data(), left + done, right + done, part >> element_shift_);
    stream_bytes(target + done, results.data(), part);
  }
  finish_streaming();
}

void Arithmetic::finish(std::byte* output, std::size_t size) const {
  if (divisors_.output == 1) return;
  kernels::divide_kernel(operation_->type)(output, output, divisors_.output, size >> element_shift_);
}

}  // namespace shunt::exec
