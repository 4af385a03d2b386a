// The words of the command line. Case, hyphens and underscores do not matter, so nccl-tests' "alltoall" is
// "all_to_all". A word that names nothing is refused with the list of choices.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "shunt/types.hpp"

namespace shunt::cli {

/// The operations that all ranks take part in.
std::vector<Collective> collectives();
Collective parse_collective(std::string_view word);
/// Also takes "sendrecv", as Collective::send.
Collective parse_benchmark(std::string_view word);
/// Takes nccl-tests' names, the library's names, or "all".
std::vector<DataType> parse_types(std::string_view word);
std::vector<ReduceOp> parse_ops(std::string_view word);
/// A number of bytes such as "4096" or "1.5M". K, M and G are powers of 1024.
std::uint64_t parse_size(std::string_view word);
constexpr int kLargestCount = std::numeric_limits<int>::max();
int parse_count(std::string_view word, int least, int most = kLargestCount);
double parse_seconds(std::string_view word);
/// From 0 to 100, with or without its sign.
double parse_percentage(std::string_view word);
/// Counts separated by commas.
std::vector<std::uint32_t> parse_shares(std::string_view list);

/// The names that nccl-tests prints.
std::string_view benchmark_name(Collective collective);
std::string_view benchmark_name(DataType type);
std::string_view benchmark_name(ReduceOp op);

}  // namespace shunt::cli
