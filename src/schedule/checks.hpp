// The verifier's stages. Each relies on those above it, and throws an Error that names the place and the cause.
#pragma once

#include <string>
#include <string_view>

#include "base/fail.hpp"
#include "schedule/model.hpp"

namespace shunt::schedule {

/// Limits, indices, the symmetry, and that the flows cover every block.
void check_structure(const Model& model);

/// That the certificate fits the schedule and its own fabric.
void check_certificate(const Model& model, const Certificate& certificate);

/// Executes every flow symbolically. Returns whether all ranks get the same bits.
bool check_flows(const Model& model);

/// Lowers the schedule and checks the programs.
void check_lowering(const Model& model);

/// "rank 3", or "rank 3 (position 1)" where the two differ.
std::string describe_position(const Model& model, std::uint32_t position);

}  // namespace shunt::schedule
