// Networks whose wiring follows from the digits of a GPU's number.
#pragma once

#include <vector>

#include "fabric/design.hpp"

namespace shunt::fabric {

struct Torus {
  std::vector<int> sizes;  ///< The last dimension has consecutive GPUs. One of size 2 has one cable, not two.
  bool is_mesh = false;    ///< No cables wrap around.
  bool is_one_way = false;
  double gbytes_per_s = 50;
};

/// n^k GPUs and k levels of switches, which are named swLEVEL_NUMBER.
struct ZCube {
  int n = 2;
  int k = 2;
  bool is_partial = false;  ///< For k = 3 and an even n: n pods of ZCube(n,2) under n^2/2 cores that have no GPUs.
  double gbytes_per_s = 25;
};

/// A ZCube with no cables between switches.
struct BCube {
  int n = 2;
  int k = 2;
  double gbytes_per_s = 25;
};

/// A grid of switches, each cabled to all that differ from it in one coordinate.
struct HyperX {
  std::vector<int> sizes;
  int gpus_per_switch = 1;
  double gbytes_per_s = 50;
};

/// Groups of switches, with a cable between any two switches of a group and at least one between any two groups.
struct Dragonfly {
  int groups = 2;
  int switches = 1;  ///< Of a group.
  int gpus_per_switch = 1;
  int global_ports = 0;  ///< Of a switch. 0 for one for each of its GPUs, as far as the groups need and allow.
  double gbytes_per_s = 50;
};

Design make_design(const Torus& torus, const Host& host = {});
Design make_design(const ZCube& cube, const Host& host = {});
Design make_design(const BCube& cube, const Host& host = {});
Design make_design(const HyperX& grid, const Host& host = {});
Design make_design(const Dragonfly& dragonfly, const Host& host = {});

}  // namespace shunt::fabric
