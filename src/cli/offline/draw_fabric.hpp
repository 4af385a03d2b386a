#pragma once

#include <span>
#include <string>

#include "fabric/fabric.hpp"
#include "offline/svg.hpp"

namespace shunt::cli {

/// An SVG document. Its size is bounded, and it says what it leaves out.
std::string draw_fabric(const fabric::Fabric& fabric);

/// The fabric and its legend, with each link coloured by its utilisation, from 0 to 1.
Svg draw_loads(const fabric::Fabric& fabric, std::span<const double> utilisations);

}  // namespace shunt::cli
