#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cli/bench/bench.hpp"
#include "terminal/json.hpp"

namespace shunt::cli {

struct Measurement {
  double seconds = 0;                  ///< For one call.
  std::optional<std::uint64_t> wrong;  ///< Elements on all ranks; absent if results are not checked.
};

struct Row {
  Case what;
  Measurement out_of_place;
  Measurement in_place;
};

/// Keeps the totals on every rank. Rank 0 prints nccl-tests' table row by row, or one JSON document at the end.
class SweepReport {
 public:
  SweepReport(const BenchOptions& options, const Backend& backend);

  void add(const Row& row);
  void finish() const;
  [[nodiscard]] std::uint64_t wrong() const { return wrong_; }

 private:
  const BenchOptions& options_;
  const Backend& backend_;
  bool prints_table_;
  bool prints_json_;
  std::vector<Json> rows_;
  std::uint64_t wrong_ = 0;
  std::uint64_t measurements_ = 0;
  double bus_bandwidth_sum_ = 0;
};

/// Such as "host memory". On the emulator, it says that the timings are no GPU's.
std::string describe(const Place& place);
Json to_json(const Place& place);

/// The last lines of nccl-tests' table.
void print_totals(std::uint64_t wrong, double average_bus_bandwidth);

}  // namespace shunt::cli
