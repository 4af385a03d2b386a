#include "schedule/message.hpp"

#include <optional>

#include "base/text.hpp"
#include "document/file.hpp"
#include "document/unicode.hpp"
#include "fabric/message.hpp"
#include "schedule/checks.hpp"
#include "schedule/collective.hpp"
#include "schedule/limits.hpp"

namespace shunt::schedule {
namespace {

/// A schedule with more transfers than this is written in columns, which take a fifth of the room.
constexpr std::size_t kMostRows = 1U << 14;

Collective parse_collective(std::string_view text) {
  for (const Collective collective : kScheduledCollectives) {
    if (document::same_word(text, name_of(collective))) return collective;
  }
  if (trim(text).empty()) refuse("it names no \"collective\"");
  refuse("{}", describe_unscheduled(document::excerpt(text)));
}

/// The rail of a VT whose transfers all have the same.
std::optional<std::uint32_t> only_rail(const VirtualTopology& vt) {
  std::optional<std::uint32_t> rail;
  for (const Flow& flow : vt.flows) {
    for (const Transfer& transfer : flow.transfers) {
      if (rail.value_or(transfer.rail) != transfer.rail) return std::nullopt;
      rail = transfer.rail;
    }
  }
  return rail;
}

void write(const Transfer& transfer, proto::Transfer& message) {
  message.set_step(transfer.step);
  message.set_from(transfer.from);
  message.set_to(transfer.to);
  message.set_reduce(transfer.reduce);
  message.set_rail(transfer.rail);
  message.set_from_value(transfer.from_value);
  message.set_to_value(transfer.to_value);
  message.set_route(transfer.route);
}

using Column = google::protobuf::RepeatedField<std::uint32_t>;

void write(const std::vector<Transfer>& transfers, proto::Columns& message) {
  const auto fill = [&](Column* column, auto member, bool always = false) {
    if (!always && std::ranges::all_of(transfers, [&](const Transfer& entry) { return entry.*member == 0; })) return;
    column->Reserve(static_cast<int>(transfers.size()));
    for (const Transfer& transfer : transfers) column->Add(transfer.*member);
  };
  fill(message.mutable_step(), &Transfer::step);
  fill(message.mutable_from(), &Transfer::from);
  fill(message.mutable_to(), &Transfer::to, true);
  fill(message.mutable_reduce(), &Transfer::reduce);
  fill(message.mutable_rail(), &Transfer::rail);
  fill(message.mutable_from_value(), &Transfer::from_value);
  fill(message.mutable_to_value(), &Transfer::to_value);
  fill(message.mutable_route(), &Transfer::route);
}

void write(Collective collective, const VirtualTopology& vt, bool in_columns, proto::VirtualTopology& message) {
  if (vt.share != 1) message.set_share(vt.share);
  for (const Flow& flow : vt.flows) {
    proto::Flow& entry = *message.add_flows();
    if (flow.share != 1) entry.set_share(flow.share);
    if (flow.source != 0 || keyed_by_source(collective)) entry.set_source(flow.source);
    if (flow.destination != 0 || keyed_by_destination(collective)) entry.set_destination(flow.destination);
    entry.mutable_copy_shares()->Add(flow.copy_shares.begin(), flow.copy_shares.end());
    if (in_columns && flow.transfers.size() > 1) {
      write(flow.transfers, *entry.mutable_columns());
      continue;
    }
    for (const Transfer& transfer : flow.transfers) write(transfer, *entry.add_transfers());
  }
}

/// Stores once each run of VTs that differ only in their rail.
void write_vts(const Model& model, proto::Schedule& message) {
  std::size_t transfers = 0;
  for (const VirtualTopology& vt : model.vts) {
    for (const Flow& flow : vt.flows) transfers += flow.transfers.size();
  }
  std::optional<VirtualTopology> repeatable;
  for (const VirtualTopology& vt : model.vts) {
    const std::optional<std::uint32_t> rail = only_rail(vt);
    std::optional<VirtualTopology> railless = rail ? std::optional(on_rail(vt, 0)) : std::nullopt;
    if (!rail || railless != repeatable)
      write(model.collective, rail ? *railless : vt, transfers > kMostRows, *message.add_vts());
    if (rail) message.mutable_vts()->rbegin()->add_rails(*rail);
    repeatable = std::move(railless);
  }
}

void read(const proto::Columns& message, std::vector<Transfer>& transfers) {
  const std::size_t first = transfers.size();
  transfers.resize(first + message.to_size());
  const auto take = [&](const Column& column, auto member, std::string_view name) {
    if (!column.empty() && column.size() != message.to_size()) {
      refuse("a flow has {} entries in the column \"{}\", but {} in \"to\"", column.size(), name, message.to_size());
    }
    for (int index = 0; index < column.size(); ++index) transfers[first + index].*member = column[index];
  };
  take(message.step(), &Transfer::step, "step");
  take(message.from(), &Transfer::from, "from");
  take(message.to(), &Transfer::to, "to");
  take(message.reduce(), &Transfer::reduce, "reduce");
  take(message.rail(), &Transfer::rail, "rail");
  take(message.from_value(), &Transfer::from_value, "from_value");
  take(message.to_value(), &Transfer::to_value, "to_value");
  take(message.route(), &Transfer::route, "route");
}

Flow read(const proto::Flow& message) {
  Flow flow{message.has_share() ? message.share() : 1, message.source(), message.destination()};
  flow.copy_shares.assign(message.copy_shares().begin(), message.copy_shares().end());
  flow.transfers.reserve(message.transfers_size());
  for (const proto::Transfer& entry : message.transfers()) {
    flow.transfers.push_back({entry.step(), entry.from(), entry.to(), entry.reduce(), entry.rail(), entry.from_value(),
                              entry.to_value(), entry.route()});
  }
  read(message.columns(), flow.transfers);
  return flow;
}

std::vector<VirtualTopology> read_vts(const proto::Schedule& message) {
  std::vector<VirtualTopology> vts;
  Size size;
  for (const proto::VirtualTopology& entry : message.vts()) {
    VirtualTopology vt{entry.has_share() ? entry.share() : 1};
    std::size_t transfers = size.transfers;
    for (const proto::Flow& flow : entry.flows()) {
      check_limit(transfers += flow.transfers_size() + flow.columns().to_size(), kMaxTransfers, "transfers");
      vt.flows.push_back(read(flow));
    }
    if (entry.rails().empty()) {
      size.add(vt);
      vts.push_back(std::move(vt));
      continue;
    }
    if (vt != on_rail(vt, 0)) refuse("VT {} lists \"rails\", so its transfers cannot have a \"rail\"", vts.size());
    for (const std::uint32_t rail : entry.rails()) {
      size.add(vt);
      vts.push_back(on_rail(vt, rail));
    }
  }
  return vts;
}

void write(const Certificate& certificate, proto::Certificate& message) {
  fabric::write(certificate.fabric, *message.mutable_fabric());
  for (const Task& task : certificate.tasks) {
    proto::Task& entry = *message.add_tasks();
    entry.set_collective(std::string(name_of(task.collective)));
    entry.set_bytes(task.bytes);
    entry.mutable_gpus()->Add(task.gpus.begin(), task.gpus.end());
    entry.set_root(task.root);
    entry.mutable_demand()->Add(task.demand.begin(), task.demand.end());
  }
  message.set_task(certificate.task);
  for (const auto& route : certificate.routes) message.add_routes()->mutable_nodes()->Add(route.begin(), route.end());
  for (const auto& image : certificate.images) message.add_images()->mutable_nodes()->Add(image.begin(), image.end());
  message.mutable_prices()->Add(certificate.prices.begin(), certificate.prices.end());
}

Certificate read(const proto::Certificate& message) {
  Certificate certificate{fabric::read(message.fabric())};
  for (const proto::Task& entry : message.tasks()) {
    certificate.tasks.push_back({parse_collective(entry.collective()),
                                 entry.bytes(),
                                 {entry.gpus().begin(), entry.gpus().end()},
                                 entry.root(),
                                 {entry.demand().begin(), entry.demand().end()}});
  }
  certificate.task = message.task();
  for (const auto& route : message.routes())
    certificate.routes.emplace_back(route.nodes().begin(), route.nodes().end());
  for (const auto& image : message.images())
    certificate.images.emplace_back(image.nodes().begin(), image.nodes().end());
  certificate.prices.assign(message.prices().begin(), message.prices().end());
  return certificate;
}

}  // namespace

proto::Schedule to_message(const Model& model) {
  if (!model.name.empty()) check_name(model.name);
  proto::Schedule message;
  message.set_version(kFormatVersion);
  message.set_name(model.name);
  message.set_collective(std::string(name_of(model.collective)));
  message.set_ranks(model.ranks);
  for (const Rotation& rotation : model.symmetry) {
    proto::Rotation& entry = *message.add_symmetry();
    entry.set_stride(rotation.stride);
    entry.set_count(rotation.count);
  }
  message.mutable_rank_order()->Add(model.rank_order.begin(), model.rank_order.end());
  write_vts(model, message);
  message.set_min_bytes(model.min_bytes);
  message.set_max_bytes(model.max_bytes);
  message.set_part_bytes(model.part_bytes);
  for (const auto& [name, text] : model.notes) {
    proto::Note& note = *message.add_notes();
    note.set_name(name);
    note.set_text(text);
  }
  if (model.certificate) write(*model.certificate, *message.mutable_certificate());
  return message;
}

Model to_model(const proto::Schedule& message) {
  Model model{std::string(trim(message.name())), parse_collective(message.collective()), message.ranks()};
  for (const proto::Rotation& entry : message.symmetry()) {
    model.symmetry.push_back({entry.has_stride() ? entry.stride() : 1, entry.count()});
  }
  model.rank_order.assign(message.rank_order().begin(), message.rank_order().end());
  model.vts = read_vts(message);
  model.min_bytes = message.min_bytes();
  model.max_bytes = message.max_bytes();
  model.part_bytes = message.part_bytes();
  for (const proto::Note& note : message.notes()) model.notes[note.name()] = note.text();
  if (message.has_certificate()) {
    model.certificate = located([] { return "its certificate"; }, [&] { return read(message.certificate()); });
  }
  return model;
}

Inspector::Inspector() : document::Inspector(kFormatVersion) {}

void Inspector::on_text(const google::protobuf::FieldDescriptor& field, std::string_view text) {
  if (field.name() == "collective") {
    parse_collective(text);
  } else if (field.containing_type() != proto::Schedule::descriptor()) {
    document::Inspector::on_text(field, text);
  } else if (!trim(text).empty()) {
    check_name(trim(text));
  }
}

void Inspector::on_entry(const google::protobuf::FieldDescriptor& field, std::size_t /*line*/) {
  const std::size_t count = ++counts_[&field];
  const google::protobuf::Descriptor* type = field.message_type();
  if (type == proto::Transfer::descriptor()) return check_limit(count, kMaxTransfers, "transfers");
  if (type == proto::Flow::descriptor()) return check_limit(count, kMaxFlows, "flows");
  if (type == proto::VirtualTopology::descriptor()) return check_limit(count, kMaxVts, "VTs");
  if (type == proto::Rotation::descriptor()) return check_limit(count, kMaxRotations, "rotations");
  if (field.is_repeated()) check_limit(count, fabric::kMaxLinks, field.name());
}

void Inspector::on_unknown_field() { check_limit(++counts_[nullptr], kMaxTransfers, "unknown fields"); }

}  // namespace shunt::schedule
