#include "discovery/discover.hpp"

#include <hwloc.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "discovery/sysfs.hpp"
#include "document/file.hpp"
#include "document/xml.hpp"
#include "fabric/hosts.hpp"

namespace shunt::discovery {
namespace {

using fabric::Inventory;
using Role = Inventory::Role;
using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

/// hwloc gives what a link carries after its line code, and NCCL what is left after packet headers.
constexpr double kPayloadShare = 12 / (16 * 128.0 / 130);

void set_xml(hwloc_topology_t topology, const std::string& path) {
  const std::string bytes = document::read_file(path);
  const auto set = [&] {
    const std::string text = document::to_text(bytes);
    const document::Xml xml(text);  // hwloc would name neither line nor cause.
    if (std::string_view(xml.root().name()) != "topology")
      refuse("it is not hwloc's XML, which starts with <topology>");
    if (hwloc_topology_set_xmlbuffer(topology, text.c_str(), static_cast<int>(text.size() + 1)) != 0) {
      refuse("hwloc cannot read it");
    }
  };
  located([&] { return path; }, set);
}

Topology load(const std::string& xml_path) {
  hwloc_topology_t handle = nullptr;
  if (hwloc_topology_init(&handle) != 0) fail_system("start hwloc");
  Topology topology(handle, hwloc_topology_destroy);
  hwloc_topology_set_io_types_filter(handle, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_flags(handle, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (!xml_path.empty()) set_xml(handle, xml_path);
  if (hwloc_topology_load(handle) == 0) return topology;
  if (xml_path.empty()) fail_system("read this host's topology");
  refuse("{}: hwloc cannot read it; HWLOC_XML_VERBOSE=1 shows why", xml_path);
}

std::string bus_of(hwloc_obj_t object) {
  const auto& pci = object->attr->pcidev;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
}

/// A server's management chip is a display device too, and so is an AMD processor's own graphics.
bool is_gpu(hwloc_obj_t object) {
  constexpr unsigned kNvidia = 0x10de;
  constexpr unsigned kAmd = 0x1002;
  const auto& pci = object->attr->pcidev;
  if (pci.vendor_id == kNvidia) return pci.class_id >> 8 == 0x03;
  if (pci.vendor_id != kAmd) return false;
  for (hwloc_obj_t child = object->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->name != nullptr && std::string_view(child->name).starts_with("rsmi")) return true;
  }
  return pci.class_id == 0x0380 || pci.class_id == 0x1200;
}

std::string_view info_of(hwloc_obj_t object, const char* name) {
  for (; object != nullptr; object = object->parent) {
    if (const char* value = hwloc_obj_get_info_by_name(object, name)) return trim(value);
  }
  return {};
}

class Survey {
 public:
  explicit Survey(const Request& request)
      : request_(request), sysfs_(request.sysfs), topology_(load(request.hwloc_xml)) {}

  Inventory run() {
    inventory_.name = "discovered";
    find_gpus();
    if (inventory_.gpus.empty()) {
      add_ranks();
    } else if (request_.ranks_per_host > 0) {
      refuse("--ranks-per-host is for a host with no GPU, and this one has {}", inventory_.gpus.size());
    }
    for (const char* matrix : {"NVLinkBandwidth", "XGMIBandwidth"}) read_gpu_links(matrix);
    add_ports();
    return std::move(inventory_);
  }

 private:
  void find_gpus() {
    std::map<std::string, hwloc_obj_t> gpus;
    for (hwloc_obj_t pci = nullptr; (pci = hwloc_get_next_pcidev(topology_.get(), pci)) != nullptr;) {
      if (is_gpu(pci)) gpus.emplace(bus_of(pci), pci);
    }
    for (const auto& [bus, pci] : gpus) inventory_.gpus.push_back(device_for(pci, Role::gpu));
  }

  void add_ranks() {
    has_gpus_ = false;
    inventory_.knows_gpu_links = true;
    const std::uint32_t memory = inventory_.add({Role::cpu});
    for (int rank = 0; rank < std::max(request_.ranks_per_host, 1); ++rank) {
      inventory_.gpus.push_back(inventory_.add({Role::gpu, memory, fabric::Hosts().memory_gbytes_per_s}));
    }
    inventory_.note(fmt::format("there is no GPU, so ranks share memory at {} GB/s (see --ranks-per-host)",
                                fabric::Hosts().memory_gbytes_per_s));
  }

  /// One for each NUMA node, as in NCCL.
  std::uint32_t cpu_for(hwloc_obj_t object) {
    object = hwloc_get_non_io_ancestor_obj(topology_.get(), object);
    const auto [cpu, is_new] = cpus_.try_emplace(hwloc_bitmap_first(object->nodeset));
    if (!is_new) return cpu->second;
    while (object->first_child != nullptr) object = object->first_child;
    const std::optional<double> rate = fabric::cpu_rate(info_of(object, "Architecture"), info_of(object, "CPUVendor"),
                                                        parse_integer(info_of(object, "CPUFamilyNumber")),
                                                        parse_integer(info_of(object, "CPUModelNumber")));
    return cpu->second = inventory_.add({Role::cpu, 0, rate});
  }

  [[nodiscard]] std::optional<double> uplink_of(hwloc_obj_t object) const {
    if (const std::optional<double> rate = sysfs_.pcie_rate(bus_of(object))) return rate;
    const double rate = object->attr->pcidev.linkspeed * kPayloadShare;
    return rate > 0 ? std::optional(std::round(rate * 100) / 100) : std::nullopt;
  }

  /// Adds the bridges above it too. The functions of a NIC share one device.
  std::uint32_t device_for(hwloc_obj_t object, Role role) {
    const bool is_bridge =
        object->type == HWLOC_OBJ_BRIDGE && object->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI;
    if (!is_bridge && object->type != HWLOC_OBJ_PCI_DEVICE) return cpu_for(object);
    std::string key = bus_of(object);
    if (role == Role::nic) key.pop_back();
    if (const auto found = by_bus_.find(key); found != by_bus_.end()) return found->second;
    const std::uint32_t parent = device_for(object->parent, Role::bridge);
    return by_bus_[key] = inventory_.add({role, parent, uplink_of(object)});
  }

  /// None for an NVSwitch.
  std::optional<std::uint32_t> end_of_link(hwloc_obj_t object) {
    if (object->type == HWLOC_OBJ_OS_DEVICE) object = object->parent;
    if (object->type != HWLOC_OBJ_PCI_DEVICE) return cpu_for(object);
    return is_gpu(object) ? std::optional(device_for(object, Role::gpu)) : std::nullopt;
  }

  /// The matrix is in MB/s. Each GB/s counts as a lane.
  void read_gpu_links(const char* name) {
    unsigned count = 1;
    hwloc_distances_s* found = nullptr;
    if (!has_gpus_ || hwloc_distances_get_by_name(topology_.get(), name, &count, &found, 0) != 0 || count == 0) return;
    const auto release = [&](hwloc_distances_s* matrix) { hwloc_distances_release(topology_.get(), matrix); };
    const std::unique_ptr<hwloc_distances_s, decltype(release)> matrix(found, release);
    inventory_.knows_gpu_links = true;
    for (unsigned row = 0; row < matrix->nbobjs; ++row) {
      const std::optional<std::uint32_t> from = end_of_link(matrix->objs[row]);
      if (!from || inventory_.devices[*from].role != Role::gpu) continue;
      for (unsigned column = 0; column < matrix->nbobjs; ++column) {
        const double mbytes = matrix->values[row * matrix->nbobjs + column];
        const std::optional<std::uint32_t> to = end_of_link(matrix->objs[column]);
        if (mbytes > 0 && to != from) inventory_.gpu_links.push_back({*from, to, mbytes / 1000, 1});
      }
    }
  }

  [[nodiscard]] hwloc_obj_t pci_of(const Sysfs::Port& port) const {
    for (hwloc_obj_t device = nullptr; (device = hwloc_get_next_osdev(topology_.get(), device)) != nullptr;) {
      const bool matches = device->name != nullptr && device->name == port.name;
      if (matches && device->parent->type == HWLOC_OBJ_PCI_DEVICE) return device->parent;
    }
    return nullptr;
  }

  void add_ports() {
    const auto grade = [&](const Sysfs::Port& port) { return port.is_rdma ? 2 : int{pci_of(port) != nullptr}; };
    const std::vector<Sysfs::Port> ports = sysfs_.ports();
    int best = 0;
    for (const Sysfs::Port& port : ports) best = std::max(best, grade(port));
    for (const Sysfs::Port& port : ports) {
      if (grade(port) < best && !request_.lists_all_nics) continue;
      hwloc_obj_t pci = has_gpus_ ? pci_of(port) : nullptr;
      const std::uint32_t device =
          pci != nullptr ? device_for(pci, Role::nic) : inventory_.add({Role::nic, 0, Inventory::kUnbounded});
      inventory_.ports.push_back({device, port.name, port.gbytes_per_s});
    }
  }

  const Request& request_;
  Sysfs sysfs_;
  Topology topology_;
  Inventory inventory_;
  bool has_gpus_ = true;
  std::map<int, std::uint32_t> cpus_;
  std::map<std::string, std::uint32_t> by_bus_;
};

}  // namespace

Inventory discover(const Request& request) { return Survey(request).run(); }

}  // namespace shunt::discovery
