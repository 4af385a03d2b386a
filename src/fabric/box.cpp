#include "fabric/box.hpp"

#include <array>
#include <span>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/unicode.hpp"

namespace shunt::fabric {
namespace {

struct Wire {
  std::uint32_t first;
  std::uint32_t second;
  double gbytes_per_s;
};

constexpr std::array<Wire, 16> kDgx1Wires{{
    // clang-format off
    {0, 1, 50}, {0, 4, 50}, {1, 3, 50}, {2, 3, 50}, {2, 6, 50}, {4, 5, 50}, {5, 7, 50}, {6, 7, 50},
    {0, 2, 25}, {0, 3, 25}, {1, 2, 25}, {1, 5, 25}, {3, 7, 25}, {4, 6, 25}, {4, 7, 25}, {5, 6, 25},
    // clang-format on
}};

constexpr std::array<Wire, 28> kMi250Wires{{
    // clang-format off
    {0, 1, 200}, {2, 3, 200}, {4, 5, 200}, {6, 7, 200}, {8, 9, 200}, {10, 11, 200}, {12, 13, 200}, {14, 15, 200},
    {0, 4, 100}, {3, 7, 100}, {8, 12, 100}, {11, 15, 100},
    {0, 8, 50}, {1, 5, 50}, {1, 9, 50}, {1, 10, 50}, {2, 6, 50}, {2, 9, 50}, {2, 10, 50}, {3, 11, 50},
    {4, 6, 50}, {5, 6, 50}, {5, 7, 50}, {9, 13, 50}, {10, 14, 50}, {12, 14, 50}, {13, 14, 50}, {13, 15, 50},
    // clang-format on
}};

struct Model {
  std::string_view name;
  std::uint32_t gpus;
  double nic_gbytes_per_s;
  double nvswitch_gbytes_per_s;
  std::span<const Wire> wires;
};

constexpr std::array<Model, 5> kModels{{
    {"dgx1", 8, 6.25, 0, kDgx1Wires},
    {"a100", 8, 25, 300, {}},
    {"h100", 8, 50, 450, {}},
    {"mi250", 16, 16, 0, kMi250Wires},
    {"gpu", 1, 50, 0, {}},
}};

Box build(const Model& model) {
  Box box{.name = std::string(model.name)};
  for (std::uint32_t gpu = 0; gpu < model.gpus; ++gpu) {
    box.nics.push_back({box.add_part(kGpuPart), model.nic_gbytes_per_s});
  }
  if (model.nvswitch_gbytes_per_s > 0) {
    const std::uint32_t hub = box.add_part("nvswitch");
    for (std::uint32_t gpu = 0; gpu < model.gpus; ++gpu) {
      box.add_cable({gpu, hub, model.nvswitch_gbytes_per_s, kGpuLinkLatencyUs});
    }
  }
  for (const Wire& wire : model.wires) box.add_cable({wire.first, wire.second, wire.gbytes_per_s, kGpuLinkLatencyUs});
  return box;
}

}  // namespace

std::uint32_t Box::add_part(std::string_view word) {
  check_limit(parts.size() + 1, kMaxNodes, "nodes");
  parts.emplace_back(word);
  return parts.size() - 1;
}

void Box::add_link(const Link& link) {
  check_limit(links.size() + 1, kMaxLinks, "links");
  links.push_back(link);
}

void Box::add_cable(const Link& link) {
  add_link(link);
  add_link({link.to, link.from, link.gbytes_per_s, link.latency_us});
}

std::vector<std::string> box_models() {
  std::vector<std::string> names;
  names.reserve(kModels.size());
  for (const Model& model : kModels) names.emplace_back(model.name);
  return names;
}

Box make_box(std::string_view model) {
  for (const Model& known : kModels) {
    if (document::same_word(known.name, model)) return build(known);
  }
  refuse("unknown box '{}'; the choices are {}", document::excerpt(model), join(box_models()));
}

void check_size(double nodes, double links) {
  if (nodes > kMaxNodes) refuse("the fabric would have {:.9g} nodes or more, past the limit of {}", nodes, kMaxNodes);
  if (links > kMaxLinks) refuse("the fabric would have {:.9g} links or more, past the limit of {}", links, kMaxLinks);
}

}  // namespace shunt::fabric
