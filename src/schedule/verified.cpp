#include "schedule/verified.hpp"

#include <utility>

#include "schedule/checks.hpp"
#include "schedule/content_hash.hpp"
#include "schedule/limits.hpp"

namespace shunt::schedule {

std::shared_ptr<const Verified> Verified::make(Model model, Depth depth) {
  check_name(model.name);
  Additions additions;
  located([&] { return fmt::format("schedule \"{}\"", model.name); },
          [&] {
            check_structure(model);
            if (model.certificate)
              located([] { return "its certificate"; }, [&] { check_certificate(model, *model.certificate); });
            additions = check_flows(model);
            if (depth == Depth::programs) check_lowering(model);
          });
  const std::uint64_t hash = content_hash(model);
  return std::shared_ptr<const Verified>(new Verified(std::move(model), hash, additions));
}

Verified::Verified(Model model, std::uint64_t hash, const Additions& additions)
    : model_(std::move(model)), hash_(hash), same_bits_(additions.same_bits), order_(additions.order) {}

}  // namespace shunt::schedule
