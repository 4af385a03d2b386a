#include "discovery/sysfs.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "fabric/inventory.hpp"

namespace shunt::discovery {
namespace {

namespace fs = std::filesystem;

/// Empty if there is none, as for the speed of a link that is down.
std::string read_line(const fs::path& path) {
  std::string line;
  std::ifstream file(path);
  std::getline(file, line);
  return std::string(trim(line));
}

std::vector<fs::path> folders_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_directory(error)) paths.push_back(entry.path());
  }
  std::ranges::sort(
      paths, [](const fs::path& one, const fs::path& other) { return strverscmp(one.c_str(), other.c_str()) < 0; });
  return paths;
}

/// The number that a line such as "200 Gb/sec (4X HDR)" starts with, over `divisor`.
std::optional<double> read_rate(const fs::path& path, double divisor) {
  const std::string line = read_line(path);
  const double number = parse_number(line.substr(0, line.find(' '))).value_or(0);
  return number > 0 ? std::optional(number / divisor) : std::nullopt;
}

}  // namespace

Sysfs::Sysfs(fs::path root) : root_(std::move(root)) {
  std::error_code error;
  if (!fs::is_directory(root_, error)) refuse("cannot read {}: it is not a folder", root_.string());
}

std::optional<double> Sysfs::pcie_rate(const std::string& bus_id) const {
  const fs::path device = root_ / "bus/pci/devices" / bus_id;
  return fabric::pcie_rate(read_line(device / "max_link_speed"),
                           parse_integer(read_line(device / "max_link_width")).value_or(0));
}

std::vector<Sysfs::Port> Sysfs::ports() const {
  std::vector<Port> ports;
  for (const fs::path& device : folders_in(root_ / "class/infiniband")) {
    for (const fs::path& port : folders_in(device / "ports")) {
      if (read_line(port / "state").ends_with("ACTIVE")) {
        ports.push_back({device.filename(), true, read_rate(port / "rate", 8)});
      }
    }
  }
  for (const fs::path& device : folders_in(root_ / "class/net")) {
    if (device.filename() == "lo" || read_line(device / "operstate").ends_with("down")) continue;
    ports.push_back({device.filename(), false, read_rate(device / "speed", 8000)});
  }
  return ports;
}

}  // namespace shunt::discovery
