#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "exec/call.hpp"
#include "kernels/reduce.hpp"
#include "shunt/operation.hpp"
#include "wire/encoding.hpp"

namespace shunt::exec {

/// Bytes that an instruction reads.
struct Operand {
  const std::byte* bytes;
  bool is_input;  ///< This rank's own contribution, which some reductions scale first.
};

/// Bytes that an instruction writes.
struct Target {
  std::byte* bytes;
  bool streams = false;  ///< They may bypass the caches.
};

/// The copies and reductions of one call. Sizes are in bytes, and at most those of a slice.
class Arithmetic {
 public:
  void start(const Operation& operation, std::uint32_t ranks, wire::Encoding encoding, std::uint64_t call);

  /// The bytes that the operand stands for, until the next call.
  const std::byte* scaled(Operand operand, std::size_t size);
  void copy(Target target, Operand source, std::size_t size) const;
  /// `position` is where these bytes lie in the input.
  void combine(Target target, Operand source, Operand operand, std::size_t size, std::size_t position);
  /// For a whole output, once it is complete.
  void finish(std::byte* output, std::size_t size) const;

 private:
  void combine_and_stream(std::byte* target, const std::byte* left, const std::byte* right, std::size_t size) const;

  const Operation* operation_ = nullptr;
  wire::Encoding encoding_ = wire::Encoding::plain;
  std::uint64_t call_ = 0;
  Divisors divisors_;
  int element_shift_ = 0;
  kernels::Combine combine_ = nullptr;
  bool scales_input_ = false;
  std::vector<std::byte> scaled_;
};

}  // namespace shunt::exec
