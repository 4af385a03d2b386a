#include "schedule/message.hpp"

#include <optional>

#include "base/text.hpp"
#include "schedule/checks.hpp"
#include "schedule/collective.hpp"
#include "schedule/limits.hpp"
#include "schedule/unicode.hpp"

namespace shunt::schedule {
namespace {

Collective parse_collective(std::string_view text) {
  for (const Collective collective : kScheduledCollectives) {
    if (same_word(text, name_of(collective))) return collective;
  }
  if (trim(text).empty()) refuse("it names no \"collective\"");
  refuse("{}", describe_unscheduled(excerpt(text)));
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
}

void write(Collective collective, const VirtualTopology& vt, proto::VirtualTopology& message) {
  if (vt.share != 1) message.set_share(vt.share);
  for (const Flow& flow : vt.flows) {
    proto::Flow& entry = *message.add_flows();
    if (flow.share != 1) entry.set_share(flow.share);
    if (flow.source != 0 || keyed_by_source(collective)) entry.set_source(flow.source);
    if (flow.destination != 0 || keyed_by_destination(collective)) entry.set_destination(flow.destination);
    entry.mutable_copy_shares()->Add(flow.copy_shares.begin(), flow.copy_shares.end());
    for (const Transfer& transfer : flow.transfers) write(transfer, *entry.add_transfers());
  }
}

/// Stores once each run of VTs that differ only in their rail.
void write_vts(const Model& model, proto::Schedule& message) {
  std::optional<VirtualTopology> repeatable;
  for (const VirtualTopology& vt : model.vts) {
    const std::optional<std::uint32_t> rail = only_rail(vt);
    std::optional<VirtualTopology> railless = rail ? std::optional(on_rail(vt, 0)) : std::nullopt;
    if (!rail || railless != repeatable) write(model.collective, rail ? *railless : vt, *message.add_vts());
    if (rail) message.mutable_vts()->rbegin()->add_rails(*rail);
    repeatable = std::move(railless);
  }
}

Flow read(const proto::Flow& message) {
  Flow flow{message.has_share() ? message.share() : 1, message.source(), message.destination()};
  flow.copy_shares.assign(message.copy_shares().begin(), message.copy_shares().end());
  flow.transfers.reserve(message.transfers_size());
  for (const proto::Transfer& entry : message.transfers()) {
    flow.transfers.push_back(
        {entry.step(), entry.from(), entry.to(), entry.reduce(), entry.rail(), entry.from_value(), entry.to_value()});
  }
  return flow;
}

std::vector<VirtualTopology> read_vts(const proto::Schedule& message) {
  std::vector<VirtualTopology> vts;
  Size size;
  for (const proto::VirtualTopology& entry : message.vts()) {
    VirtualTopology vt{entry.has_share() ? entry.share() : 1};
    for (const proto::Flow& flow : entry.flows()) vt.flows.push_back(read(flow));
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
  return message;
}

Model to_model(const proto::Schedule& message) {
  Model model{std::string(trim(message.name())), parse_collective(message.collective()), message.ranks()};
  for (const proto::Rotation& entry : message.symmetry()) {
    model.symmetry.push_back({entry.has_stride() ? entry.stride() : 1, entry.count()});
  }
  model.rank_order.assign(message.rank_order().begin(), message.rank_order().end());
  model.vts = read_vts(message);
  return model;
}

void check_version(std::uint32_t version) {
  if (version == 0) refuse("there is no format version 0");
  if (version <= kFormatVersion) return;
  fail(ErrorCode::unsupported,
       "it has format version {}, but this Shunt reads only up to version {}; use a newer Shunt", version,
       kFormatVersion);
}

void check_text(const google::protobuf::FieldDescriptor& field, std::string_view text) {
  if (field.number() == proto::Schedule::kCollectiveFieldNumber) {
    parse_collective(text);
  } else if (!trim(text).empty()) {
    check_name(trim(text));
  }
}

void Census::count(const google::protobuf::FieldDescriptor* field) {
  const std::size_t count = ++counts_[field];
  if (field == nullptr) return check_limit(count, kMaxTransfers, "unknown fields");
  const google::protobuf::Descriptor* type = field->message_type();
  if (type == proto::Transfer::descriptor()) return check_limit(count, kMaxTransfers, "transfers");
  if (type == proto::Flow::descriptor()) return check_limit(count, kMaxFlows, "flows");
  if (type == proto::VirtualTopology::descriptor()) return check_limit(count, kMaxVts, "VTs");
  if (type == proto::Rotation::descriptor()) return check_limit(count, kMaxRotations, "rotations");
}

}  // namespace shunt::schedule
