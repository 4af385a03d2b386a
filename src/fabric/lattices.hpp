// Networks whose wiring follows from the digits of a GPU's number.
#pragma once

#include <vector>

#include "fabric/fabric.hpp"

namespace shunt::fabric {

struct Torus {
  std::vector<int> sizes;  ///< The last dimension has consecutive GPUs. One of size 2 has one cable, not two.
  bool is_mesh = false;    ///< No cables wrap around.
  bool is_one_way = false;
  double gbytes_per_s = 50;
  int gpus_per_host = 1;
};

Fabric make_torus(const Torus& torus);

/// n^k GPUs and k levels of switches, which are named swLEVEL_NUMBER.
struct ZCube {
  int n = 2;
  int k = 2;
  bool is_partial = false;  ///< For k = 3 and an even n: n pods of ZCube(n,2) under n^2/2 cores that have no GPUs.
  double gbytes_per_s = 25;
  int gpus_per_host = 1;
  double nvlink_gbytes_per_s = 0;  ///< From each GPU to its host's NVSwitch. 0 for none.
};

struct ZCubeSize {
  double gpus;
  double switches;
  double cables;
};

/// Without NVLink. It holds beyond the limits of a fabric too.
ZCubeSize size_of(const ZCube& cube);
Fabric make_zcube(const ZCube& cube);

}  // namespace shunt::fabric
