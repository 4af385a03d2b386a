#pragma once

#include <string>

#include "fabric/inventory.hpp"

namespace shunt::discovery {

struct Request {
  std::string hwloc_xml;  ///< What lstopo wrote on some host. Empty for this one.
  std::string sysfs = "/sys";
  int ranks_per_host = 0;  ///< For a host with no GPU. 0 if not given, which means one.
  /// Otherwise only the best kind is listed: RDMA devices, else interfaces on PCIe, else any.
  bool lists_all_nics = false;
};

fabric::Inventory discover(const Request& request);

}  // namespace shunt::discovery
