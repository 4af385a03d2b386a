#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace shunt::discovery {

/// What Linux says about a host's links. `root` is /sys, or a copy of it.
class Sysfs {
 public:
  struct Port {
    std::string name;
    bool is_rdma = false;
    std::optional<double> gbytes_per_s;
  };

  explicit Sysfs(std::filesystem::path root);

  /// The best that a device's link can do, since an idle GPU slows its link down.
  [[nodiscard]] std::optional<double> pcie_rate(const std::string& bus_id) const;
  /// Those that are up, but for loopback. They are sorted by name, with mlx5_2 before mlx5_10.
  [[nodiscard]] std::vector<Port> ports() const;

 private:
  std::filesystem::path root_;
};

}  // namespace shunt::discovery
