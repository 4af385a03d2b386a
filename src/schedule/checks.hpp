// The verifier's stages. Each relies on those above it, and throws an Error that names the place and the cause.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/fail.hpp"
#include "schedule/model.hpp"

namespace shunt::schedule {

/// Limits, indices, the symmetry, and that the flows cover every block.
void check_structure(const Model& model);

/// That the certificate fits the schedule and its own fabric.
void check_certificate(const Model& model, const Certificate& certificate);

/// Names a sum by the names of its two parts; a rank's own contribution is named by its position. The kernels are
/// bitwise commutative, so the parts' order does not count.
std::uint64_t name_sum(std::uint64_t first, std::uint64_t second);

struct Additions {
  bool same_bits = true;               ///< On all ranks.
  std::optional<std::uint64_t> order;  ///< The name of every result of every flow as written, if they have but one.
};

/// Executes every flow symbolically.
Additions check_flows(const Model& model);

/// Lowers the schedule and checks the programs.
void check_lowering(const Model& model);

/// "rank 3", or "rank 3 (position 1)" where the two differ.
std::string describe_position(const Model& model, std::uint32_t position);

}  // namespace shunt::schedule
