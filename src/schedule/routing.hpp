#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fabric/router.hpp"
#include "schedule/model.hpp"
#include "schedule/placement.hpp"
#include "schedule/symmetry.hpp"
#include "wire/pace.hpp"

namespace shunt::schedule {

/// Lays a schedule's transfers on a fabric's links.
///
/// The routes are the certificate's if the fabric has all of that one's nodes and links, by name and at any rate.
/// Otherwise rank r is GPU r, and fabric::Router chooses.
class Routing {
 public:
  /// Keeps references to both. `model` must be verified. Throws if the fabric has another number of GPUs.
  Routing(const Model& model, const fabric::Fabric& fabric);

  /// The links of a transfer in one of the symmetry's copies; none for local work. They last until the next call.
  std::span<const std::uint32_t> links(const Transfer& transfer, std::uint32_t copy,
                                       fabric::Router::Anchor anchor = fabric::Router::Anchor::sender);

  [[nodiscard]] bool follows_certificate() const { return !router_; }
  [[nodiscard]] const Symmetry& symmetry() const { return symmetry_; }
  /// A rank's place among the fabric's GPUs.
  [[nodiscard]] std::uint32_t gpu_of(std::uint32_t rank) const { return gpus_[rank]; }
  /// That of a job on these GPUs.
  [[nodiscard]] wire::Pace pace() const;

 private:
  /// A permutation that is applied any number of times at once.
  class Cycles {
   public:
    explicit Cycles(std::span<const std::uint32_t> images);
    [[nodiscard]] std::uint32_t turn(std::uint32_t node, std::uint32_t times) const;

   private:
    struct Place {
      std::uint32_t cycle_start = 0;
      std::uint32_t cycle_length = 0;
      std::uint32_t offset = 0;
    };
    std::vector<std::uint32_t> members_;
    std::vector<Place> places_;
  };

  bool adopt(const Certificate& certificate);
  [[nodiscard]] std::uint32_t node_in_copy(std::uint32_t node, std::uint32_t copy) const;
  void extend_route(std::uint32_t& last, std::uint32_t next, std::uint32_t rail);

  const Model& model_;
  const fabric::Fabric& fabric_;
  Symmetry symmetry_;
  std::vector<std::uint32_t> gpus_;
  std::optional<fabric::Router> router_;
  const Certificate* certificate_ = nullptr;
  std::vector<std::uint32_t> nodes_;  ///< The fabric's node for each of the certificate's.
  std::vector<Cycles> rotations_;
  std::vector<std::uint32_t> links_;
};

/// A rank on each GPU.
Placement placement_on(const fabric::Fabric& fabric);
/// What the runtime assumes of a job whose fabric it does not know.
fabric::Fabric nominal_fabric(const Placement& placement);

}  // namespace shunt::schedule
