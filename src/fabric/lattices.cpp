#include "fabric/lattices.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "fabric/box.hpp"

namespace shunt::fabric {
namespace {

Fabric make_gpus(std::string name, std::uint32_t gpus, int gpus_per_host) {
  if (gpus_per_host < 1 || gpus % gpus_per_host != 0) refuse("{} GPUs do not fill hosts of {}", gpus, gpus_per_host);
  Fabric fabric(std::move(name));
  for (std::uint32_t gpu = 0; gpu < gpus; ++gpu) {
    fabric.add_gpu(fmt::format("gpu{}", gpu), fmt::format("host{}", gpu / gpus_per_host));
  }
  return fabric;
}

/// The neighbouring pairs in one row of a dimension.
std::uint32_t pairs_in_row(const Torus& torus, std::uint32_t size) {
  const bool wraps = !torus.is_mesh && size > (torus.is_one_way ? 1 : 2);
  return wraps ? size : size - 1;
}

/// Returns the first.
std::uint32_t add_level(Fabric& fabric, int level, std::uint32_t switches) {
  for (std::uint32_t index = 0; index < switches; ++index) fabric.add_switch(fmt::format("sw{}_{}", level, index));
  return fabric.nodes().size() - switches;
}

/// `stride` is n^level. A switch is named by the GPU's other digits.
void add_full_level(Fabric& fabric, const ZCube& cube, int level, std::uint32_t stride) {
  const std::uint32_t n = cube.n;
  const std::uint32_t gpus = fabric.gpus().size();
  const std::uint32_t first = add_level(fabric, level, gpus / n);
  for (std::uint32_t gpu = 0; gpu < gpus; ++gpu) {
    fabric.add_cable({gpu, first + gpu / stride / n * stride + gpu % stride, cube.gbytes_per_s, kNicLatencyUs});
  }
  for (std::uint32_t index = 0; index < gpus / n && level > 0; ++index) {
    for (std::uint32_t part = 0; part < n; ++part) {
      const std::uint32_t lower = (index / stride * n + part) * (stride / n) + index % stride / n;
      fabric.add_cable({first - gpus / n + lower, first + index, cube.gbytes_per_s, kTrunkLatencyUs});
    }
  }
}

void add_cores(Fabric& fabric, const ZCube& cube) {
  const std::uint32_t n = cube.n;
  const std::uint32_t first = add_level(fabric, 2, n * n / 2);
  for (std::uint32_t lower = 0; lower < n * n; ++lower) {
    for (std::uint32_t core = 0; core < n; ++core) {
      fabric.add_cable({first - n * n + lower, first + lower % n / 2 * n + core, cube.gbytes_per_s, kTrunkLatencyUs});
    }
  }
}

void add_nvswitches(Fabric& fabric, const ZCube& cube) {
  std::uint32_t hub = 0;
  for (std::uint32_t gpu = 0; gpu < fabric.gpus().size(); ++gpu) {
    if (gpu % cube.gpus_per_host == 0) hub = fabric.add_switch(fmt::format("nvswitch{}", gpu / cube.gpus_per_host));
    fabric.add_cable({gpu, hub, cube.nvlink_gbytes_per_s, kGpuLinkLatencyUs});
  }
}

}  // namespace

Fabric make_torus(const Torus& torus) {
  if (torus.sizes.empty()) refuse("a torus needs a size, such as 8 or 4x4x2");
  double gpus = 1;
  double pairs_per_gpu = 0;
  std::vector<std::string> words;
  for (const int size : torus.sizes) {
    if (size < 1) refuse("a torus cannot have a dimension of size {}", size);
    gpus *= size;
    pairs_per_gpu += static_cast<double>(pairs_in_row(torus, size)) / size;
    words.push_back(std::to_string(size));
  }
  check_size(gpus, std::round(gpus * pairs_per_gpu) * (torus.is_one_way ? 1 : 2));
  Fabric fabric = make_gpus((torus.is_mesh ? "mesh_" : "torus_") + join(words, "x"), gpus, torus.gpus_per_host);
  std::uint32_t stride = fabric.gpus().size();
  for (const std::uint32_t size : torus.sizes) {
    stride /= size;
    for (std::uint32_t gpu = 0; gpu < fabric.gpus().size(); ++gpu) {
      const std::uint32_t digit = gpu / stride % size;
      if (digit >= pairs_in_row(torus, size)) continue;
      const Link link{gpu, gpu - digit * stride + (digit + 1) % size * stride, torus.gbytes_per_s, kGpuLinkLatencyUs};
      torus.is_one_way ? static_cast<void>(fabric.add_link(link)) : fabric.add_cable(link);
    }
  }
  return fabric;
}

ZCubeSize size_of(const ZCube& cube) {
  const double gpus = std::pow(cube.n, cube.k);
  if (cube.is_partial) return {gpus, 2.5 * gpus / cube.n, 4 * gpus};
  return {gpus, cube.k * gpus / cube.n, (2.0 * cube.k - 1) * gpus};
}

Fabric make_zcube(const ZCube& cube) {
  if (cube.n < 2 || cube.k < 1) refuse("a ZCube needs N of at least 2 and K of at least 1");
  if (cube.is_partial && (cube.k != 3 || cube.n % 2 != 0)) refuse("a partial ZCube needs an even N, and K = 3");
  const bool has_nvlink = cube.nvlink_gbytes_per_s > 0;
  if (has_nvlink && cube.gpus_per_host < 2) refuse("NVLink needs at least 2 GPUs on a host");
  const ZCubeSize size = size_of(cube);
  check_size(size.gpus + size.switches, 2 * (size.cables + (has_nvlink ? size.gpus : 0)));
  Fabric fabric = make_gpus(fmt::format("zcube_{}_{}{}", cube.n, cube.k, cube.is_partial ? "_partial" : ""), size.gpus,
                            cube.gpus_per_host);
  std::uint32_t stride = 1;
  for (int level = 0; level < (cube.is_partial ? 2 : cube.k); ++level, stride *= cube.n) {
    add_full_level(fabric, cube, level, stride);
  }
  if (cube.is_partial) add_cores(fabric, cube);
  if (has_nvlink) add_nvswitches(fabric, cube);
  return fabric;
}

}  // namespace shunt::fabric
