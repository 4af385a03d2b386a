#include "offline/arrangement.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "fabric/router.hpp"

namespace shunt::cli {
namespace {

constexpr std::size_t kMostInCircle = 128;

/// The columns of the squarest grid in which every link keeps to a row or a column.
std::optional<std::uint32_t> grid_columns(const fabric::Fabric& fabric) {
  const std::uint32_t gpus = fabric.nodes().size();
  for (std::uint32_t rows = std::sqrt(gpus); rows > 1; --rows) {
    for (const std::uint32_t columns : {gpus / rows, rows}) {
      const auto fits = [&](const fabric::Link& link) {
        return link.from / columns == link.to / columns || link.from % columns == link.to % columns;
      };
      if (gpus % rows == 0 && std::ranges::all_of(fabric.links(), fits)) return columns;
    }
  }
  return std::nullopt;
}

/// A window of a large grid starts just before `focus`.
Arrangement in_grid(std::uint32_t gpus, std::uint32_t columns, std::uint32_t focus) {
  const std::uint32_t most_along = gpus > kMostGpusDrawn ? 32 : gpus;
  constexpr double kPitch = 84;
  const auto start = [&](std::uint32_t place, std::uint32_t count) {
    return std::min(place - std::min(place, most_along / 2), count - std::min(count, most_along));
  };
  const std::uint32_t left = start(focus % columns, columns);
  const std::uint32_t top = start(focus / columns, gpus / columns);
  Arrangement grid{.places = std::vector<std::optional<Arrangement::Place>>(gpus), .pitch = kPitch};
  for (std::uint32_t gpu = 0; gpu < gpus; ++gpu) {
    const std::uint32_t column = gpu % columns - left;
    const std::uint32_t row = gpu / columns - top;
    if (column < most_along && row < most_along) grid.places[gpu] = {{30 + column * kPitch, 20 + row * kPitch}, 52};
  }
  return grid;
}

Arrangement in_circle(std::uint32_t gpus) {
  const double radius = std::max(gpus * 11.0, 130.0);
  Arrangement circle{.pitch = 4 * radius};
  for (std::uint32_t gpu = 0; gpu < gpus; ++gpu) {
    const double angle = 2 * std::numbers::pi * gpu / gpus;
    circle.places.emplace_back(
        Arrangement::Place{{30 + radius * (1 + std::sin(angle)), 20 + radius * (1 - std::cos(angle))}, 52});
  }
  return circle;
}

}  // namespace

Arrangement arrange(const fabric::Fabric& fabric, std::span<const std::uint32_t> notable) {
  const std::size_t gpus = fabric.gpus().size();
  const std::size_t hosts = std::ranges::max(fabric::number_hosts(fabric)) + 1;
  if (gpus == fabric.nodes().size() && (hosts == 1 || hosts == gpus) && gpus > 2) {
    const std::optional<std::uint32_t> columns = grid_columns(fabric);
    if (columns) return in_grid(gpus, *columns, notable.empty() ? 0 : notable.front());
    if (gpus <= kMostInCircle) return in_circle(gpus);
  }
  return arrange_in_levels(fabric, notable);
}

}  // namespace shunt::cli
