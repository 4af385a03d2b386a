#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "cli/bench/backend.hpp"
#include "cli/bench/case.hpp"
#include "cli/bench/pattern.hpp"

namespace shunt::cli {

/// Page-aligned memory, with no values in it yet.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes);
  [[nodiscard]] std::byte* data() const { return memory_.get(); }

 private:
  std::unique_ptr<std::byte, decltype(&std::free)> memory_;
};

/// One rank's part of a case: its operations, built once, and the result that they must give.
class Workload {
 public:
  struct Setup {
    int rank = 0;
    /// Each has room for the case's bytes, and outlives the workload. Equal pointers ask for a call in place.
    std::byte* input = nullptr;
    std::byte* output = nullptr;
    std::uint64_t seed = 0;  ///< Chooses the data; equal on all ranks.
    int calls_per_group = 1;
  };

  Workload(const Case& what, const Setup& setup);

  /// Writes the input, and spoils the output so that an earlier result cannot pass for the next.
  void reset() const;

  void run(Backend& backend) const {
    if (group_.size() == 1) {
      backend.run(group_.front());
    } else {
      backend.run(group_);
    }
  }

  /// The wrong elements among the first `limit` of the output.
  [[nodiscard]] std::uint64_t count_wrong(std::size_t limit = SIZE_MAX) const;

 private:
  /// A part of the output that must equal `tile` from its element `first` on.
  struct Expectation {
    Extent extent;
    Tile tile;
    std::size_t first = 0;
  };

  [[nodiscard]] std::vector<Operation> make_operations() const;
  [[nodiscard]] std::vector<Expectation> make_expectations() const;
  [[nodiscard]] std::vector<Extent> uneven_blocks() const;
  [[nodiscard]] int neighbour(int distance) const { return (rank_ + distance + case_.ranks) % case_.ranks; }

  Case case_;
  int rank_;
  Pattern pattern_;
  std::byte* input_;
  std::byte* output_;
  std::size_t input_count_;
  std::size_t output_count_;
  std::vector<Operation> group_;
  std::vector<Expectation> expectations_;
};

/// Adds up the ranks' wrong elements. The library under test does the adding, so the result is never let fall below
/// this rank's own count.
std::uint64_t total_wrong(std::uint64_t own, Backend& backend);

}  // namespace shunt::cli
