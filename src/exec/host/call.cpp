#include "exec/call.hpp"

#include <fmt/core.h>

namespace shunt::exec {

wire::Signature signature_of(const Operation& operation) {
  const Collective collective = is_transfer(operation.collective) ? Collective::send : operation.collective;
  wire::Signature signature{.collective = static_cast<std::uint8_t>(collective)};
  if (collective == Collective::barrier) return signature;
  signature.type = static_cast<std::uint8_t>(operation.type);
  if (collective != Collective::all_to_all_v) signature.count = operation.count;
  if (is_rooted(collective)) signature.root = static_cast<std::uint32_t>(operation.peer);
  if (reduces(collective)) signature.op = static_cast<std::uint16_t>(operation.reduction.op);
  return signature;
}

std::string describe(const wire::Signature& signature) {
  const auto collective = static_cast<Collective>(signature.collective);
  const auto type = static_cast<DataType>(signature.type);
  if (collective > Collective::receive || type > DataType::float8_e5m2 ||
      signature.op > static_cast<std::uint16_t>(ReduceOp::premul_sum)) {
    return "a malformed call";
  }
  if (collective == Collective::barrier) return "barrier";
  if (collective == Collective::all_to_all_v) return fmt::format("all_to_all_v({})", name_of(type));
  std::string text = fmt::format("{}({} x {}", name_of(collective), signature.count, name_of(type));
  if (reduces(collective)) text += fmt::format(", {}", name_of(static_cast<ReduceOp>(signature.op)));
  if (is_rooted(collective)) text += fmt::format(", root {}", signature.root);
  return text + ")";
}

}  // namespace shunt::exec
