#include "fabric/inventory.hpp"

#include <algorithm>
#include <limits>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace shunt::fabric {
namespace {

using Role = Inventory::Role;

class Assembler {
 public:
  explicit Assembler(const Inventory& inventory)
      : inventory_(inventory),
        devices_(inventory.devices),
        box_{.name = inventory.name},
        branches_(devices_.size()),
        ports_(devices_.size()),
        is_end_(devices_.size()),
        parts_(devices_.size()) {}

  Box run() {
    count_branches();
    add_parts();
    add_tree();
    add_ports();
    for (const Inventory::GpuLink& link : inventory_.gpu_links) add_gpu_link(link);
    for (const Link& link : inventory_.other_links) {
      box_.add_cable({*parts_[link.from], *parts_[link.to], link.gbytes_per_s, kPcieLatencyUs});
    }
    return std::move(box_);
  }

 private:
  void count_branches() {
    for (const std::uint32_t gpu : inventory_.gpus) is_end_[gpu] = true;
    for (const Inventory::Port& port : inventory_.ports) {
      is_end_[port.device] = true;
      ++ports_[port.device];
    }
    for (const Inventory::GpuLink& link : inventory_.gpu_links) is_end_[link.to.value_or(link.from)] = true;
    for (const Link& link : inventory_.other_links) is_end_[link.from] = is_end_[link.to] = true;
    for (std::size_t device = devices_.size(); device-- > 0;) {
      if (!is_cpu(device) && (is_end_[device] || branches_[device] > 0)) ++branches_[devices_[device].parent];
    }
  }

  void add_parts() {
    for (const std::uint32_t gpu : inventory_.gpus) parts_[gpu] = box_.add_part(kGpuPart);
    for (std::uint32_t device = 0; device < devices_.size(); ++device) {
      const bool is_needed = is_end_[device] || branches_[device] >= (is_cpu(device) ? 1 : 2);
      if (parts_[device] || !is_needed || is_lone_port(device)) continue;
      parts_[device] = box_.add_part(is_cpu(device) ? "cpu" : "pcie");
    }
    // These come last and by rail, so that on the first host nicN is on rail N.
    for (const Inventory::Port& port : inventory_.ports) {
      box_.nics.push_back({box_.add_part("nic"), port.gbytes_per_s.value_or(0)});
      if (is_lone_port(port.device)) parts_[port.device] = box_.nics.back().part;
    }
  }

  void add_tree() {
    std::vector<std::uint32_t> cpus;
    for (std::uint32_t device = 0; device < devices_.size(); ++device) {
      if (!parts_[device]) continue;
      if (!is_cpu(device)) {
        add_uplink(device);
        continue;
      }
      for (const std::uint32_t other : cpus) {
        box_.add_cable({other, *parts_[device], *devices_[device].uplink, kPcieLatencyUs});
      }
      cpus.push_back(*parts_[device]);
    }
  }

  void add_uplink(std::uint32_t device) {
    double rate = std::numeric_limits<double>::infinity();
    std::uint32_t above = device;
    do {
      rate = std::min(rate, *devices_[above].uplink);
      above = devices_[above].parent;
    } while (!parts_[above]);
    box_.add_cable({*parts_[device], *parts_[above], rate, kPcieLatencyUs});
  }

  /// The ports of one card share its link.
  void add_ports() {
    for (std::size_t rail = 0; rail < inventory_.ports.size(); ++rail) {
      const std::uint32_t device = inventory_.ports[rail].device;
      if (is_lone_port(device)) continue;
      box_.add_cable({box_.nics[rail].part, *parts_[device], *devices_[device].uplink, 0});
    }
  }

  void add_gpu_link(const Inventory::GpuLink& link) {
    while (!link.to && nvswitches_.size() <= link.nvswitch) nvswitches_.push_back(box_.add_part("nvswitch"));
    const Link made{*parts_[link.from], link.to ? *parts_[*link.to] : nvswitches_[link.nvswitch],
                    link.lanes * *link.lane_gbytes_per_s, kGpuLinkLatencyUs};
    link.to&& devices_[*link.to].role == Role::gpu ? box_.add_link(made) : box_.add_cable(made);
  }

  [[nodiscard]] bool is_cpu(std::size_t device) const { return devices_[device].role == Role::cpu; }
  [[nodiscard]] bool is_lone_port(std::size_t device) const { return ports_[device] == 1; }

  const Inventory& inventory_;
  const std::vector<Inventory::Device>& devices_;
  Box box_;
  std::vector<std::uint32_t> branches_;  ///< The children that lead to an end.
  std::vector<std::uint32_t> ports_;
  std::vector<bool> is_end_;
  std::vector<std::optional<std::uint32_t>> parts_;
  std::vector<std::uint32_t> nvswitches_;
};

}  // namespace

std::uint32_t Inventory::add(const Device& device) {
  check_limit(devices.size() + 1, kMaxNodes, "devices");
  devices.push_back(device);
  return devices.size() - 1;
}

void Inventory::note(const std::string& text) {
  if (std::ranges::find(notes, text) == notes.end()) notes.push_back(text);
}

Box assemble(const Inventory& inventory) { return Assembler(inventory).run(); }

std::optional<double> pcie_rate(std::string_view speed, double lanes) {
  const std::string lower = to_lower(speed);
  const std::size_t unit = lower.find("gt/s");
  const double transfers = unit == std::string::npos ? 0 : parse_number(lower.substr(0, unit)).value_or(0);
  if (!(transfers >= 1 && transfers <= 1024 && lanes > 0)) return std::nullopt;
  // The first two generations spend more on their line code.
  return lanes * transfers * (transfers < 8 ? 6 : 7.5) / 80;
}

std::optional<double> cpu_rate(std::string_view architecture, std::string_view vendor,
                               std::optional<std::int64_t> family, std::optional<std::int64_t> model) {
  if (architecture.starts_with("ppc64")) return 32;
  if (architecture == "arm64" || architecture == "aarch64") return 6;
  if (vendor == "AuthenticAMD") return 16;
  if (!family || !model) return std::nullopt;
  if (vendor == "CentaurHauls" || vendor == "Shanghai") return family == 7 && model == 0x5B ? 9 : 6;
  if (vendor != "GenuineIntel") return std::nullopt;
  if (family != 6 || model < 0x55) return 6;
  if (model < 0x8F) return 10;
  return model < 0xCF ? 22 : 40;
}

}  // namespace shunt::fabric
