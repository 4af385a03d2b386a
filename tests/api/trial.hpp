// One collective call with generated inputs, checked against the scalar reference.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <vector>

#include "api/guarded_buffer.hpp"
#include "shunt/shunt.hpp"
#include "support/elements.hpp"
#include "support/job.hpp"

namespace shunt::testing {

inline constexpr std::array kReducing{Collective::all_reduce, Collective::reduce_scatter, Collective::reduce};
inline constexpr std::array kRooted{Collective::broadcast, Collective::reduce, Collective::gather, Collective::scatter};
/// The collectives that a Call can describe.
inline constexpr std::array kEvenCollectives{Collective::all_reduce, Collective::all_gather, Collective::reduce_scatter,
                                             Collective::broadcast,  Collective::reduce,     Collective::gather,
                                             Collective::scatter,    Collective::all_to_all};

/// 1 to 8 ranks over shared memory, over two-rail TCP, and over both.
std::vector<JobShape> every_shape();
/// One of each kind, for the quick run of tests that move much data.
std::vector<JobShape> few_shapes();

/// Bytes that differ for each `key`, and are the same on every rank.
Bytes noise(std::size_t size, std::uint64_t key);

enum class InPlace : std::uint8_t { no, yes, on_odd_ranks };

/// Equal on all ranks.
struct Call {
  Collective collective = Collective::all_reduce;
  DataType type = DataType::int32;
  ReduceOp op = ReduceOp::sum;
  std::size_t count = 1;
  int root = 0;
  InPlace in_place = InPlace::no;
  bool misaligned = false;  ///< By amounts that differ between ranks and between input and output.
  std::uint64_t key = 0;    ///< Chooses the data, so that a result left over from another call is wrong.
};

/// One rank's buffers for a call. The inputs are such that every order of reduction gives the same, exact result.
class Trial {
 public:
  Trial(const Communicator& communicator, const Call& call);

  [[nodiscard]] const Operation& operation() const { return operation_; }
  std::array<GuardedBuffer*, 2> buffers() { return {&input_, &output_}; }
  /// Once the operation is complete: the output is right, and no other byte in or around the buffers has changed.
  [[nodiscard]] ::testing::AssertionResult verify() const;

 private:
  void lay_out();
  [[nodiscard]] int input_blocks() const;
  [[nodiscard]] int output_blocks() const;
  [[nodiscard]] Bits factor(int rank) const;
  [[nodiscard]] Bits input_element(int rank, int block, std::size_t index) const;
  [[nodiscard]] Bits reduced_element(int block, std::size_t index) const;
  [[nodiscard]] Bits output_element(int block, std::size_t index) const;

  Call call_;
  int rank_;
  int ranks_;
  GuardedBuffer input_;
  GuardedBuffer output_;  ///< Unused by a call in place.
  Operation operation_;
};

/// Runs trials one after another on one communicator, each with new data.
class Checker {
 public:
  explicit Checker(Communicator& communicator) : communicator_(communicator) {}

  /// Throws on a wrong result, which ends the job at the first one.
  void check(Call call);
  /// Chooses at random whether the call is in place, its alignment and its root.
  void check_varied(Call call);

 private:
  Communicator& communicator_;
  std::uint64_t calls_ = 0;
};

}  // namespace shunt::testing
