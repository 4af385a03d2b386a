// What discovery or a topology file says about a host, with the gaps that it leaves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/box.hpp"

namespace shunt::fabric {

struct Inventory {
  /// The GB/s of a link that limits nothing, as NCCL has it.
  static constexpr double kUnbounded = 5000;

  enum class Role : std::uint8_t { cpu, bridge, gpu, nic, unknown };

  struct Device {
    Role role = Role::unknown;
    std::uint32_t parent = 0;      ///< An earlier device. A CPU has none.
    std::optional<double> uplink;  ///< GB/s to the parent, or from a CPU to each other one.
  };

  struct Port {
    std::uint32_t device;
    std::string name;
    std::optional<double> gbytes_per_s;
  };

  /// NVLink or xGMI, in one direction from a GPU to another, and otherwise in both.
  struct GpuLink {
    std::uint32_t from;
    std::optional<std::uint32_t> to;  ///< None for an NVSwitch.
    double lanes;
    std::optional<double> lane_gbytes_per_s;
    std::size_t nvswitch = 0;  ///< Switches that serve the same GPUs count as one.
  };

  std::string name;
  std::vector<Device> devices;      ///< The first is a CPU.
  std::vector<std::uint32_t> gpus;  ///< Devices, by rank.
  std::vector<Port> ports;          ///< By rail.
  std::vector<GpuLink> gpu_links;
  bool knows_gpu_links = false;    ///< Whether an empty list means that there are none.
  std::vector<Link> other_links;   ///< Cables between devices, beside the PCIe tree.
  std::vector<std::string> notes;  ///< What was assumed or left out.

  std::uint32_t add(const Device& device);
  /// Once only.
  void note(const std::string& text);
};

/// What the user adds, by the options of the same names.
struct Supplement {
  int gpus = 0;
  std::optional<double> nvlink_rate;  ///< Of all a GPU's lanes together.
  int nvlink_group = 0;               ///< Consecutive GPUs that share an NVSwitch. 0 for all.
  std::optional<double> nic_rate;
  std::string nics;  ///< A filter of port names, in NCCL's syntax.
  std::optional<double> pcie_rate;
  std::optional<double> cpu_rate;
};

/// Fills the gaps. Throws one Error that names every option which is still needed, and
/// why. The rates of NICs are needed only by a host that `will_be_joined` to others.
void complete(Inventory& inventory, const Supplement& supplement, bool will_be_joined);

/// Of a completed inventory. Devices that lead to no GPU or NIC go, and a chain of bridges becomes its slowest link.
Box assemble(const Inventory& inventory);

/// The rates that NCCL reckons with. `speed` is as sysfs writes it, such as "16.0 GT/s PCIe".
std::optional<double> pcie_rate(std::string_view speed, double lanes);
std::optional<double> cpu_rate(std::string_view architecture, std::string_view vendor,
                               std::optional<std::int64_t> family, std::optional<std::int64_t> model);

}  // namespace shunt::fabric
