#include "schedule/limits.hpp"

#include "base/text.hpp"
#include "document/unicode.hpp"
#include "schedule/checks.hpp"

namespace shunt::schedule {

void check_name(std::string_view name) {
  if (trim(name).empty()) refuse("the schedule's name is empty");
  if (name.size() > kMaxNameBytes) refuse("the schedule's name is longer than the limit of {} bytes", kMaxNameBytes);
  if (!document::is_printable(name)) refuse("the schedule's name is not printable UTF-8 text");
}

void Size::add(const VirtualTopology& vt) {
  check_limit(++vts, kMaxVts, "VTs");
  check_limit(flows += vt.flows.size(), kMaxFlows, "flows");
  for (const Flow& flow : vt.flows) {
    check_limit(transfers += flow.transfers.size(), kMaxTransfers, "transfers");
    check_limit(copy_shares += flow.copy_shares.size(), kMaxCopyShares, "copy shares");
  }
}

}  // namespace shunt::schedule
