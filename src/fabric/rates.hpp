#pragma once

#include <string_view>

namespace shunt::fabric {

/// A rate in GB/s, which may be 0. A plain number is GB/s. In a unit, "bit" or a small b means bits and "byte" or a
/// capital B bytes: 200mbit, 400Gbit/s, 100Gbps, 25GB/s, 512MiB/s.
double parse_rate(std::string_view word);

}  // namespace shunt::fabric
