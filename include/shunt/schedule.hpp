#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shunt/error.hpp"
#include "shunt/types.hpp"

namespace shunt {

namespace schedule {
class Verified;
}

/// The cluster that a built-in schedule is made for.
struct Shape {
  int ranks = 1;
  int ranks_per_host = 1;  ///< Consecutive ranks share a host; the last host may have fewer.
  int rails = 1;
  std::vector<std::uint32_t> owner_shares;  ///< For a `direct` all-reduce: how much each rank reduces. Empty is even.
};

/// An immutable schedule that has passed the verifier. Copies are cheap.
class SHUNT_API Schedule {
 public:
  /// Reads and verifies a binary or JSON schedule. The error names the file, the place and the cause.
  static Schedule load(const std::string& path);
  static Schedule parse(std::string_view bytes);
  static Schedule builtin(std::string_view algorithm, Collective collective, const Shape& shape);
  /// The algorithms that `builtin` has for a collective.
  static std::vector<std::string> algorithms(Collective collective);

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] std::uint64_t hash() const;
  [[nodiscard]] Collective collective() const;
  [[nodiscard]] int ranks() const;
  /// False if ranks add in different orders, so that their floating-point results may differ.
  [[nodiscard]] bool same_bits() const;
  [[nodiscard]] std::string to_json() const;
  [[nodiscard]] std::string to_binary() const;

 private:
  friend class Communicator;
  explicit Schedule(std::shared_ptr<const schedule::Verified> verified);
  std::shared_ptr<const schedule::Verified> verified_;
};

}  // namespace shunt
