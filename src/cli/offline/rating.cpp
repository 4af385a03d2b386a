#include "offline/rating.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "schedule/bound.hpp"
#include "schedule/loads.hpp"

namespace shunt::cli {
namespace {

/// Drops the digits that are only the rounding of shares and sums.
double to_printed(double rate) {
  if (!std::isnormal(rate)) return rate;
  constexpr int kDigits = 9;
  const double scale = std::pow(10.0, kDigits - std::ceil(std::log10(rate)));
  return std::round(rate * scale) / scale;
}

std::optional<double> proven_nanoseconds(std::span<const schedule::Model* const> schedules,
                                         const fabric::Fabric& fabric) {
  const std::optional<schedule::Certificate>& certificate = schedules.front()->certificate;
  if (!certificate || certificate->fabric != fabric || certificate->tasks.size() != schedules.size())
    return std::nullopt;
  std::vector<bool> is_covered(schedules.size());
  for (const schedule::Model* model : schedules) {
    if (!model->certificate || !were_made_together(*model, *schedules.front())) return std::nullopt;
    is_covered[model->certificate->task] = true;
  }
  if (std::ranges::count(is_covered, false) > 0) return std::nullopt;
  const double nanoseconds = schedule::least_nanoseconds(*certificate);
  return nanoseconds > 0 ? std::optional(nanoseconds) : std::nullopt;
}

}  // namespace

bool were_made_together(const schedule::Model& first, const schedule::Model& second) {
  const auto& left = first.certificate;
  const auto& right = second.certificate;
  return left && right && left->tasks == right->tasks && left->prices == right->prices && left->fabric == right->fabric;
}

Rating rate(std::span<const schedule::Model* const> schedules, const fabric::Fabric& fabric) {
  std::vector<double> loads(fabric.links().size());
  double bytes = 0;
  for (const schedule::Model* model : schedules) {
    schedule::add_loads(*model, fabric, loads);
    bytes += schedule::task_of(*model).bytes;
  }
  const schedule::Bottleneck bottleneck = schedule::find_bottleneck(fabric, loads);
  Rating rating{to_printed(bytes / bottleneck.nanoseconds)};
  if (bottleneck.nanoseconds > 0) rating.bottleneck = fabric.describe_link(bottleneck.link);
  if (const std::optional<double> nanoseconds = proven_nanoseconds(schedules, fabric))
    rating.bound = to_printed(bytes / *nanoseconds);
  return rating;
}

std::vector<Json::Member> Rating::members() const {
  return {{"algbw_gbytes_per_s", algbw},
          {"bound_gbytes_per_s", bound},
          {"gap", bound ? Json(1 - algbw / *bound) : Json()},
          {"bottleneck", bottleneck}};
}

std::string Rating::text() const {
  if (algbw == 0) return "it never finishes: it needs the dead link " + bottleneck;
  const std::string share = bound ? fmt::format(", {:.2f}% of the bound of {:.6g}", 100 * algbw / *bound, *bound) : "";
  return fmt::format("algbw {:.6g} GB/s{}; the busiest link is {}", algbw, share,
                     bottleneck.empty() ? "none" : bottleneck);
}

}  // namespace shunt::cli
