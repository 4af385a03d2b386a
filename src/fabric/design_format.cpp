#include "fabric/design_format.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/file.hpp"
#include "document/json.hpp"
#include "document/unicode.hpp"
#include "fabric/design.pb.h"

namespace shunt::fabric {
namespace {

constexpr std::uint32_t kDesignVersion = 1;
constexpr std::uint32_t kPricesVersion = 1;

class SmallFileInspector final : public document::Inspector {
 public:
  SmallFileInspector(std::uint32_t newest, const Remark& remark) : Inspector(newest), remark_(remark) {}

  void on_entry(const google::protobuf::FieldDescriptor& /*field*/, std::size_t /*line*/) override {
    constexpr std::size_t kMostEntries = 1U << 15;
    check_limit(++entries_, kMostEntries, "entries");
  }

  void on_unknown(std::string_view key, std::size_t line) override {
    constexpr std::size_t kMostRemarks = 8;
    if (!remark_ || ++remarks_ > kMostRemarks) return;
    remark_(fmt::format("line {}: \"{}\" is no known field, and is skipped", line, document::excerpt(key)));
  }

 private:
  const Remark& remark_;
  std::size_t entries_ = 0;
  std::size_t remarks_ = 0;
};

template <typename Message>
Message parse_small_file(std::string_view bytes, std::uint32_t newest, const Remark& remark) {
  Message message;
  SmallFileInspector inspector(newest, remark);
  document::parse_json(document::to_text(bytes), message, inspector);
  return message;
}

Layer to_layer(const proto::Layer& entry) {
  Layer layer{entry.nodes(), entry.name(),   {}, entry.has_rate_factor() ? entry.rate_factor() : 1,
              entry.mesh(),  entry.one_way()};
  for (const proto::Dimension& dimension : entry.dimensions()) {
    layer.dimensions.push_back({dimension.size(), dimension.degree()});
    for (const proto::Formula& formula : dimension.neighbour()) {
      layer.dimensions.back().neighbour.push_back(
          {formula.step(), {formula.coefficients().begin(), formula.coefficients().end()}, formula.offset()});
    }
  }
  return layer;
}

Join to_join(const proto::Join& entry) {
  if (!entry.has_lower() || !entry.has_upper()) refuse(R"(a join needs a "lower" and an "upper")");
  Join join{.lower = entry.lower(), .upper = entry.upper(), .is_strided = entry.strided()};
  if (entry.has_lower_blocks()) join.lower_blocks = entry.lower_blocks();
  if (entry.has_upper_blocks()) join.upper_blocks = entry.upper_blocks();
  if (entry.has_links()) join.links = entry.links();
  if (entry.has_rate_factor()) join.rate_factor = entry.rate_factor();
  return join;
}

Design to_design(const proto::Design& message) {
  Design design{.name = message.name(), .host = {.nvlink_gbytes_per_s = message.nvlink_gbytes_per_s()}};
  if (message.has_gpus_per_host()) design.host.gpus = message.gpus_per_host();
  if (message.has_unit_gbytes_per_s()) design.unit_gbytes_per_s = message.unit_gbytes_per_s();
  for (const proto::Layer& entry : message.layers()) design.layers.push_back(to_layer(entry));
  for (const proto::Join& entry : message.joins()) design.joins.push_back(to_join(entry));
  validate(design);
  return design;
}

void write_layer(const Layer& layer, proto::Layer& entry) {
  entry.set_name(layer.name);
  entry.set_nodes(layer.nodes);
  if (layer.rate_factor != 1) entry.set_rate_factor(layer.rate_factor);
  entry.set_mesh(layer.is_mesh);
  entry.set_one_way(layer.is_one_way);
  for (const Dimension& dimension : layer.dimensions) {
    proto::Dimension& written = *entry.add_dimensions();
    written.set_size(dimension.size);
    written.set_degree(dimension.degree);
    for (const Formula& formula : dimension.neighbour) {
      proto::Formula& coordinate = *written.add_neighbour();
      coordinate.set_step(formula.step);
      for (const std::uint32_t coefficient : formula.coefficients) coordinate.add_coefficients(coefficient);
      coordinate.set_offset(formula.offset);
    }
  }
}

void write_join(const Join& join, proto::Join& entry) {
  entry.set_lower(join.lower);
  entry.set_upper(join.upper);
  entry.set_lower_blocks(join.lower_blocks);
  entry.set_upper_blocks(join.upper_blocks);
  entry.set_links(join.links);
  entry.set_rate_factor(join.rate_factor);
  entry.set_strided(join.is_strided);
}

Prices to_prices(const proto::Prices& message, const Remark& remark) {
  constexpr double kHighestPrice = 1e12;
  Prices prices;
  std::vector<std::string> assumed;
  bool has_any = false;
  const auto take = [&](const char* field, bool is_given, double given, double& price) {
    if (!(given >= 0 && given <= kHighestPrice)) refuse("\"{}\" must be from 0 to {}", field, kHighestPrice);
    has_any |= is_given;
    if (is_given) price = given;
    if (!is_given) assumed.push_back(fmt::format("{} {}", field, price));
  };
  take("per_switch", message.has_per_switch(), message.per_switch(), prices.per_switch);
  take("per_switch_gbit", message.has_per_switch_gbit(), message.per_switch_gbit(), prices.per_switch_gbit);
  take("per_cable", message.has_per_cable(), message.per_cable(), prices.per_cable);
  take("per_cable_gbit", message.has_per_cable_gbit(), message.per_cable_gbit(), prices.per_cable_gbit);
  take("per_nic_port", message.has_per_nic_port(), message.per_nic_port(), prices.per_nic_port);
  take("per_nic_gbit", message.has_per_nic_gbit(), message.per_nic_gbit(), prices.per_nic_gbit);
  if (!has_any) refuse("it has none of the prices, whose defaults are {}", join(assumed));
  if (remark && !assumed.empty()) remark("these prices are not given, and are assumed: " + join(assumed));
  return prices;
}

}  // namespace

Design decode_design(std::string_view bytes, const std::string& origin, const Remark& remark) {
  return located([&] { return origin; },
                 [&] { return to_design(parse_small_file<proto::Design>(bytes, kDesignVersion, remark)); });
}

Design read_design(const std::string& path, const Remark& remark) {
  return decode_design(document::read_file(path), path, remark);
}

std::string to_json(const Design& design) {
  proto::Design message;
  message.set_version(kDesignVersion);
  message.set_name(design.name);
  message.set_gpus_per_host(design.host.gpus);
  message.set_nvlink_gbytes_per_s(design.host.nvlink_gbytes_per_s);
  message.set_unit_gbytes_per_s(design.unit_gbytes_per_s);
  for (const Layer& layer : design.layers) write_layer(layer, *message.add_layers());
  for (const Join& join : design.joins) write_join(join, *message.add_joins());
  return document::print_json(message);
}

Prices decode_prices(std::string_view bytes, const std::string& origin, const Remark& remark) {
  return located([&] { return origin; },
                 [&] { return to_prices(parse_small_file<proto::Prices>(bytes, kPricesVersion, remark), remark); });
}

Prices read_prices(const std::string& path, const Remark& remark) {
  return decode_prices(document::read_file(path), path, remark);
}

}  // namespace shunt::fabric
