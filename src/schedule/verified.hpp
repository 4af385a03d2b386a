#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "schedule/model.hpp"

namespace shunt::schedule {

struct Additions;

/// A schedule that the verifier has accepted. Only such a schedule can run.
class Verified {
 public:
  enum class Depth {
    flows,     ///< Proves the result of every flow, in time near the size of the file. For built-in algorithms.
    programs,  ///< Also lowers every rank's program and proves that together they are right and cannot deadlock.
  };

  /// Throws an Error that names the VT, the flow, the rank and the cause.
  static std::shared_ptr<const Verified> make(Model model, Depth depth = Depth::programs);

  [[nodiscard]] const Model& model() const { return model_; }
  /// Of the content: the same whatever form the schedule was read from.
  [[nodiscard]] std::uint64_t hash() const { return hash_; }
  /// Whether every rank's result comes from the same additions in the same order.
  [[nodiscard]] bool same_bits() const { return same_bits_; }
  /// A hash of the tree of additions, over positions, if all results of all flows as written share one.
  [[nodiscard]] std::optional<std::uint64_t> order_of_additions() const { return order_; }

 private:
  Verified(Model model, std::uint64_t hash, const Additions& additions);

  Model model_;
  std::uint64_t hash_;
  bool same_bits_;
  std::optional<std::uint64_t> order_;
};

}  // namespace shunt::schedule
