#pragma once

#include "fabric/lattices.hpp"

namespace shunt::fabric {

inline Fabric make_torus(const Torus& torus, const Host& host = {}) { return make_fabric(make_design(torus, host)); }
inline Fabric make_zcube(const ZCube& cube, const Host& host = {}) { return make_fabric(make_design(cube, host)); }

}  // namespace shunt::fabric
