#pragma once

#include <cstdint>
#include <optional>

#include "exec/lane_layout.hpp"
#include "exec/stand_in.hpp"
#include "kernels/lossy.hpp"

namespace shunt::exec {

/// Converts host buffers to and from the copy on which a stand-in runs.
class Converter {
 public:
  explicit Converter(const Job& job) : job_(job) {}

  /// The operation to run as collective `number`: `given`, or one that stands in for it.
  const Operation& prepare(const Operation& given, std::uint64_t number);
  /// To be called once that operation's output is complete, on a rank that gets one.
  void finish();
  /// Whether that operation was only the first for its given one, which then has to be prepared again.
  [[nodiscard]] bool has_sequel() const { return has_sequel_; }

  /// Of the operation that is running.
  [[nodiscard]] wire::Encoding encoding() const { return encoding_; }

 private:
  void measure(const StandIn& stand_in, std::byte* copy);
  void pack(const StandIn& stand_in, std::byte* copy, std::uint64_t number);

  const Job job_;
  const Operation* given_ = nullptr;
  wire::Encoding encoding_ = wire::Encoding::plain;
  bool has_sequel_ = false;
  Operation running_;
  Arena copy_;
  Arena energies_;
  std::optional<kernels::LossyCodec> codec_;
};

}  // namespace shunt::exec
