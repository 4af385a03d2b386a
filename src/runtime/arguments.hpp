#pragma once

#include <cstddef>
#include <cstdint>

#include "shunt/operation.hpp"
#include "shunt/rule.hpp"

namespace shunt::runtime {

/// Throws an Error that names the operation and what is wrong with it.
void check_arguments(const Operation& operation, std::uint32_t rank, std::uint32_t ranks);
/// Checks all of a rule but its schedule.
void check_rule(const Rule& rule);

/// The size of the larger buffer of a checked collective, on the rank where it is largest. 0 for an uneven all-to-all,
/// whose ranks do not know each other's sizes.
std::size_t larger_buffer_bytes(const Operation& operation, std::uint32_t ranks);

}  // namespace shunt::runtime
