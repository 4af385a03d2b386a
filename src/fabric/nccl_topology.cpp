#include "fabric/nccl_topology.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "document/file.hpp"
#include "document/unicode.hpp"
#include "document/xml.hpp"

namespace shunt::fabric {
namespace {

using Role = Inventory::Role;
using Element = pugi::xml_node;

// NCCL's figures.
constexpr double kUnknownPcieGbytesPerS = 12;
constexpr double kUnknownNicGbytesPerS = 1.25;
constexpr std::string_view kCpuClass = "0x068001";

bool is(Element element, std::string_view tag) { return element.name() == tag; }
std::string word_of(Element element, const char* attribute) {
  return to_lower(trim(element.attribute(attribute).value()));
}
bool is_gpu_class(std::string_view code) { return code.starts_with("0x03") || code.starts_with("0x12"); }

std::optional<double> xgmi_lane_rate(std::string_view architecture) {
  if (architecture.starts_with("gfx")) architecture.remove_prefix(3);
  if (architecture.starts_with("910") || architecture.starts_with("90a")) return 36;
  if (architecture.starts_with("906") || architecture.starts_with("908")) return 24;
  return architecture.starts_with("94") || architecture.starts_with("95") ? std::optional(48.0) : std::nullopt;
}

double nvlink_lane_rate(std::int64_t sm) {
  if (sm >= 90) return sm >= 100 ? 40.1 : 20.6;
  if (sm == 86) return 12;
  return sm >= 60 && sm < 70 ? 18 : 20;
}

class Reader {
 public:
  Reader(std::string text, const Supplement& supplement) : xml_(std::move(text)), given_(supplement) {}

  Inventory run() {
    const Element root = xml_.root();
    if (!is(root, "system"))
      refuse_at(root, fmt::format("an NCCL topology starts with <system>, not <{}>", tag_of(root)));
    if (const Element second = root.next_sibling("system")) refuse_at(second, "there is a second <system>");
    for (const Element cpu : root.children("cpu")) read_cpu(cpu, root.child("cpu"));
    if (inventory_.devices.empty()) refuse_at(root, "<system> has no <cpu>");
    list_gpus();
    list_ports();
    for (const auto& [device, link] : links_) read_link(device, link);
    return std::move(inventory_);
  }

 private:
  /// The file's own number, then the bus.
  using Order = std::tuple<std::int64_t, std::int64_t, std::string>;
  static constexpr std::int64_t kLast = std::numeric_limits<std::int64_t>::max();

  static std::string tag_of(Element element) { return document::excerpt(element.name()); }

  [[noreturn]] void refuse_at(Element element, std::string_view cause) const {
    refuse("line {}: {}", xml_.line_of(element), cause);
  }

  /// None if the attribute is absent or empty.
  std::optional<std::int64_t> integer(Element element, const char* attribute, std::int64_t least = 0) const {
    constexpr std::int64_t kMost = 1'000'000'000;
    const std::string word = word_of(element, attribute);
    const std::optional<std::int64_t> number = parse_integer(word);
    if (word.empty() || (number >= least && number <= kMost)) return number;
    refuse_at(element, fmt::format("\"{}\" of <{}> must be a whole number from {} to {}, not \"{}\"", attribute,
                                   tag_of(element), least, kMost, document::excerpt(word)));
  }

  std::int64_t required_integer(Element element, const char* attribute) const {
    if (const std::optional<std::int64_t> number = integer(element, attribute)) return *number;
    refuse_at(element, fmt::format("<{}> needs \"{}\"", tag_of(element), attribute));
  }

  void read_cpu(Element cpu, Element first_cpu) {
    if (word_of(cpu, "host_hash") != word_of(first_cpu, "host_hash")) {
      refuse_at(cpu, "a file with several hosts is unsupported; keep one host's <cpu> elements, and give --boxes");
    }
    const std::optional<double> rate = cpu_rate(word_of(cpu, "arch"), trim(cpu.attribute("vendor").value()),
                                                integer(cpu, "familyid"), integer(cpu, "modelid"));
    const std::uint32_t device = inventory_.add({Role::cpu, 0, rate});
    for (const Element child : cpu.children()) {
      if (is(child, "pci")) read_pci(child, device);
      if (is(child, "nic")) read_ports(child, inventory_.add({Role::nic, device, Inventory::kUnbounded}), "");
    }
  }

  static Role role_of(Element pci) {
    const std::string code = word_of(pci, "class");
    if (pci.child("gpu") || is_gpu_class(code)) return Role::gpu;
    if (pci.child("nic") || code.starts_with("0x02")) return Role::nic;
    return pci.child("pci") || code.starts_with("0x0604") ? Role::bridge : Role::unknown;
  }

  std::optional<double> uplink_of(Element pci) {
    if (!pci.attribute("link_speed")) return std::nullopt;  // NCCL would ask the host.
    const std::int64_t width = integer(pci, "link_width").value_or(0);
    const double lanes = width > 0 ? width : 16;
    const std::optional<double> rate = pcie_rate(word_of(pci, "link_speed"), lanes);
    if (rate || given_.pcie_rate) return rate;
    inventory_.note("a PCIe link of unknown speed counts as 8 GT/s, as in NCCL (see --pcie-rate)");
    return kUnknownPcieGbytesPerS * lanes / 16;
  }

  void read_pci(Element pci, std::uint32_t parent) {
    const std::string bus = word_of(pci, "busid");
    if (bus.empty()) refuse_at(pci, "<pci> needs \"busid\"");
    const Role role = role_of(pci);
    const Inventory::Device entry{role, parent, uplink_of(pci)};
    const std::uint32_t device = role == Role::nic ? card_for(bus, entry) : inventory_.add(entry);
    if (!by_bus_.try_emplace(bus, device).second) {
      refuse_at(pci, fmt::format("two devices have the bus id {}", document::excerpt(bus)));
    }
    if (role == Role::gpu) read_gpu(pci, device, bus);
    if (role == Role::nic) read_ports(pci.child("nic"), device, bus);
    if (role == Role::unknown && word_of(pci, "class").empty()) classless_.push_back({{kLast, 0, bus}, {device, bus}});
    if (role != Role::bridge) return;
    for (const Element child : pci.children()) {
      if (is(child, "pci")) read_pci(child, device);
      if (is(child, "pcilink")) links_.emplace_back(device, child);
    }
  }

  /// The functions of one card share its link.
  std::uint32_t card_for(const std::string& bus, const Inventory::Device& device) {
    const auto [card, is_new] = cards_.try_emplace({device.parent, bus.substr(0, bus.rfind('.'))});
    if (is_new) card->second = inventory_.add(device);
    return card->second;
  }

  void read_gpu(Element pci, std::uint32_t device, const std::string& bus) {
    const Element gpu = pci.child("gpu");
    if (const Element second = gpu.next_sibling("gpu")) refuse_at(second, "several GPUs on one device are unsupported");
    const Order order{integer(gpu, "rank").value_or(kLast), integer(gpu, "dev").value_or(kLast), bus};
    (gpu ? gpus_ : hinted_gpus_).emplace_back(order, device);
    for (const Element child : gpu.children()) {
      if (is(child, "nvlink") || is(child, "xgmi") || is(child, "c2c")) links_.emplace_back(device, child);
    }
  }

  void read_ports(Element nic, std::uint32_t device, const std::string& bus) {
    if (!nic.child("net")) hinted_ports_.push_back({{kLast, 0, bus}, {device, bus}});
    for (const Element net : nic.children("net")) {
      const std::optional<std::int64_t> mbits = integer(net, "speed", -1);
      if (mbits <= 0 && !given_.nic_rate) {
        inventory_.note("a port of unknown speed counts as 10 Gbit/s, as in NCCL (see --nic-rate)");
      }
      const std::string name = document::excerpt(trim(net.attribute("name").value()));
      ports_.push_back({{integer(net, "dev").value_or(kLast), 0, bus},
                        {device, name, mbits > 0 ? *mbits / 8000.0 : kUnknownNicGbytesPerS}});
    }
  }

  template <typename Entry>
  static std::vector<Entry> in_order(std::vector<std::pair<Order, Entry>> entries) {
    std::ranges::stable_sort(entries, {}, &std::pair<Order, Entry>::first);
    std::vector<Entry> ordered;
    ordered.reserve(entries.size());
    for (auto& entry : entries) ordered.push_back(std::move(entry.second));
    return ordered;
  }

  /// A dump describes the devices that a job used, and may still hold hints of others.
  void list_gpus() {
    inventory_.knows_gpu_links = !gpus_.empty();
    inventory_.gpus = in_order(gpus_.empty() ? hinted_gpus_ : gpus_);
    if (gpus_.empty() || hinted_gpus_.empty()) return;
    for (const auto& [order, device] : hinted_gpus_) inventory_.devices[device].role = Role::unknown;
    inventory_.note(fmt::format("GPUs with no <gpu> element are left out, as in NCCL: {}", hinted_gpus_.size()));
  }

  void list_ports() {
    if (!ports_.empty() && !hinted_ports_.empty()) {
      inventory_.note(fmt::format("NICs with no <net> element are left out, as in NCCL: {}", hinted_ports_.size()));
    }
    inventory_.ports = in_order(ports_.empty() ? hinted_ports_ : ports_);
    if (!inventory_.ports.empty() || classless_.empty()) return;
    inventory_.ports = in_order(classless_);
    inventory_.note(fmt::format("the {} devices with no class count as NICs (see --nics)", classless_.size()));
  }

  [[nodiscard]] std::uint32_t cpu_of(std::uint32_t device) const {
    while (inventory_.devices[device].role != Role::cpu) device = inventory_.devices[device].parent;
    return device;
  }

  std::optional<std::uint32_t> target_of(Element link, std::uint32_t from, Role role) {
    if (word_of(link, "target").empty()) refuse_at(link, fmt::format("<{}> needs \"target\"", tag_of(link)));
    const auto found = by_bus_.find(word_of(link, "target"));
    const bool is_listed = found != by_bus_.end() && inventory_.devices[found->second].role == role;
    if (is_listed && found->second != from) return found->second;
    inventory_.note(is_listed ? "links from a GPU to itself are left out (see --nvlink-rate and --nvlink-group)"
                              : "links to devices that the file does not describe are left out");
    return std::nullopt;
  }

  std::optional<double> lane_rate(Element link) {
    const Element gpu = link.parent();
    const bool is_xgmi = is(link, "xgmi");
    const std::optional<double> rate =
        is_xgmi ? xgmi_lane_rate(word_of(gpu, "gcn")) : nvlink_lane_rate(integer(gpu, "sm").value_or(0));
    if (rate && !given_.nvlink_rate) {
      inventory_.note(fmt::format("an {} lane counts as {} GB/s, as in {} (see --nvlink-rate)",
                                  is_xgmi ? "xGMI" : "NVLink", *rate, is_xgmi ? "RCCL" : "NCCL"));
    }
    return rate;
  }

  void read_link(std::uint32_t device, Element link) {
    if (is(link, "pcilink")) {
      // Both switches list it, and each listing is a cable.
      const std::optional<std::uint32_t> peer = target_of(link, device, Role::bridge);
      if (peer) inventory_.other_links.push_back({device, *peer, Inventory::kUnbounded / 2});
      return;
    }
    const double count = required_integer(link, "count");
    if (is(link, "c2c")) {
      inventory_.other_links.push_back({device, cpu_of(device), count * required_integer(link, "bw") / 1000});
      return;
    }
    const std::string code = word_of(link, "tclass");
    std::optional<std::uint32_t> peer = code == kCpuClass ? std::optional(cpu_of(device)) : std::nullopt;
    if (is_gpu_class(code) || code.empty()) {
      peer = target_of(link, device, Role::gpu);
      if (!peer) return;
    }
    if (count > 0) inventory_.gpu_links.push_back({device, peer, count, lane_rate(link)});
  }

  document::Xml xml_;
  const Supplement& given_;
  Inventory inventory_;
  std::map<std::string, std::uint32_t> by_bus_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> cards_;
  std::vector<std::pair<Order, std::uint32_t>> gpus_;
  std::vector<std::pair<Order, std::uint32_t>> hinted_gpus_;  ///< Known by their class alone.
  std::vector<std::pair<Order, Inventory::Port>> ports_;
  std::vector<std::pair<Order, Inventory::Port>> hinted_ports_;
  std::vector<std::pair<Order, Inventory::Port>> classless_;
  std::vector<std::pair<std::uint32_t, Element>> links_;
};

}  // namespace

Inventory read_nccl_topology(std::string_view bytes, const Supplement& supplement) {
  std::string text = document::to_text(bytes);
  if (trim(text).starts_with('{')) refuse("it is JSON, not NCCL's XML; a fabric file needs no import");
  return Reader(std::move(text), supplement).run();
}

}  // namespace shunt::fabric
