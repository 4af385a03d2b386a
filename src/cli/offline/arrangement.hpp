// Where a fabric's nodes go in a drawing.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "offline/svg.hpp"

namespace shunt::cli {

inline constexpr std::size_t kMostGpusDrawn = 512;

struct Arrangement {
  struct Place {
    Point centre;
    double room = 0;  ///< The width that the node may take.
  };

  struct Frame {
    std::string host;
    Point centre;
    Point size;
  };

  std::vector<std::optional<Place>> places;  ///< By node. None if it is left out.
  std::vector<Frame> frames;
  double pitch = 0;  ///< Links along a row or column that are longer than this must bend around the nodes between.
};

/// GPUs with no switches form a grid or a circle, and other fabrics levels. Of a fabric with more than kMostGpusDrawn
/// only a part is placed, near the first `notable` nodes.
Arrangement arrange(const fabric::Fabric& fabric, std::span<const std::uint32_t> notable);

/// GPUs stand in a row, host by host, with switches in levels above them, and below those that join only neighbours.
Arrangement arrange_in_levels(const fabric::Fabric& fabric, std::span<const std::uint32_t> notable);

}  // namespace shunt::cli
