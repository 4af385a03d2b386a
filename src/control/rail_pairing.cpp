#include "control/rail_pairing.hpp"

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/interfaces.hpp"
#include "base/text.hpp"

namespace shunt::control {
namespace {

using Names = std::vector<std::string>;

/// The addresses that peers may dial. A second one that cannot be used yet, as while IPv6 checks it, is left out.
std::vector<Address> listen_on_rail(const Interface& rail, std::uint16_t port, transport::Listener& listener) {
  std::vector<Address> listening{listener.listen(rail.address.with_port(port))};
  try {
    if (rail.second_address) listening.push_back(listener.listen(rail.second_address->with_port(port)));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): only a peer with no IPv4 misses it, and that says so.
  }
  return listening;
}

void listen_on_rails(const Settings& settings, Joined& joined, pb::Member& member) {
  std::vector<Interface> rails = rail_interfaces(settings);
  rails.resize(std::min<std::size_t>(rails.size(), wire::kMaxRails));
  const bool advertises = !settings.advertised.empty();
  if (advertises && settings.advertised.size() != rails.size()) {
    refuse("SHUNT_ADVERTISE has {} addresses, but SHUNT_RAILS names {} rails", settings.advertised.size(),
           rails.size());
  }
  if (rails.empty() && settings.port != 0) refuse("SHUNT_PORT needs SHUNT_RAILS");
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    std::vector<Address> listening = listen_on_rail(rails[rail], settings.port, joined.listener);
    if (advertises) listening = {settings.advertised[rail].with_port(listening.front().port())};
    member.add_rails(pack_addresses(listening));
    joined.directory.rail_sources.push_back(rails[rail].address);
    // The user knows a rail by its interface, but its address would read badly beside a host's name.
    const bool named = !Address::parse_host(rails[rail].name);
    member.add_rail_names(named ? rails[rail].name : fmt::format("rail{}", rail));
    joined.directory.rail_interfaces.push_back(named && !advertises ? rails[rail].name : "");
  }
  if (rails.empty()) member.add_rail_names("rail0");
}

/// Matches the ranks' NICs by name. A NIC that is down may not be listed, so position alone would join different
/// networks. It serves only where hosts name their NICs differently.
class Pairing {
 public:
  template <typename NamesOf>
  Pairing(const pb::Roster& roster, NamesOf names_of, bool is_rdma = false) {
    std::set<std::string> all;
    std::size_t most = 0;
    for (const pb::Member& member : roster.members()) {
      const Names& names = names_.emplace_back(names_of(member).begin(), names_of(member).end());
      all.insert(names.begin(), names.end());
      most = std::max(most, names.size() + (is_rdma ? member.lacking_rdma_rails() : 0));
    }
    if (all.size() > most) return;
    common_ = names_.front();
    for (const Names& names : names_) {
      std::erase_if(common_, [&](const std::string& name) { return std::ranges::count(names, name) == 0; });
    }
  }

  [[nodiscard]] const Names& names(std::uint32_t rank) const { return names_[rank]; }
  [[nodiscard]] std::uint32_t poorest() const {
    return static_cast<std::uint32_t>(std::ranges::min_element(names_, {}, &Names::size) - names_.begin());
  }
  [[nodiscard]] std::size_t rails() const { return common_.empty() ? names_[poorest()].size() : common_.size(); }

  /// `items` has an entry for each NIC of the rank, or none. Puts those of the rails first, in order.
  template <typename Item>
  void arrange(std::uint32_t rank, std::vector<Item>& items) const {
    if (common_.empty() || items.empty()) return;
    std::vector<Item> kept;
    kept.reserve(common_.size());
    for (const std::string& name : common_) {
      kept.push_back(items[std::ranges::find(names_[rank], name) - names_[rank].begin()]);
    }
    items = std::move(kept);
  }

 private:
  std::vector<Names> names_;
  Names common_;
};

TransportKind kind_of(const pb::Member& member) { return static_cast<TransportKind>(member.transport()); }

TransportKind agree_on_transport(const pb::Roster& roster, const Membership& membership, const Log& log) {
  const auto& members = roster.members();
  const auto rank_of = [&](auto member) { return static_cast<std::uint32_t>(member - members.begin()); };
  auto leader = std::ranges::find_if(members, &pb::Member::needs_transport);
  if (leader == members.end()) leader = std::ranges::max_element(members, {}, kind_of);
  const auto other = std::ranges::find_if(members, [&](auto& member) { return kind_of(member) != kind_of(*leader); });
  if (other == members.end()) return kind_of(*leader);
  const std::string difference =
      fmt::format("{} has {} and {} has {}", membership.describe(rank_of(leader)), name_of(kind_of(*leader)),
                  membership.describe(rank_of(other)), name_of(kind_of(*other)));
  if (leader->needs_transport()) refuse("{}; give all ranks the same SHUNT_TRANSPORT", difference);
  if (membership.rank == rank_of(leader)) log.warn("all ranks use tcp, since " + difference);
  return TransportKind::tcp;
}

void name_rails(const Pairing& pairing, const Log& log, Membership& membership) {
  const Names& own = pairing.names(membership.rank);
  membership.rail_names = own;
  pairing.arrange(membership.rank, membership.rail_names);
  membership.rail_names.resize(pairing.rails());
  membership.placement.rails = static_cast<std::uint32_t>(pairing.rails());
  log.info("carries payload between hosts on " + join(membership.rail_names));
  if (pairing.rails() == own.size()) return;
  log.warn(fmt::format("uses only {} of {}, since {} has fewer rails", join(membership.rail_names), join(own),
                       membership.describe(pairing.poorest())));
}

/// Where the user names no rails, a rank's addresses follow from how it reached the meeting, and tell nothing.
std::string tcp_nics(const transport::Contact& contact) {
  std::string nics;
  for (const std::vector<Address>& rail : contact.rails) {
    if (rail.front().bytes() != contact.control.front().bytes()) nics += rail.front().host() + ' ';
  }
  return nics;
}

template <typename NicsOf>
void number_stations(transport::Directory& directory, NicsOf nics_of) {
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> stations;
  for (std::uint32_t rank = 0; transport::Contact & contact : directory.contacts) {
    contact.station = stations.try_emplace({contact.host, nics_of(rank++)}, stations.size()).first->second;
  }
}

void use_carriers(const pb::Roster& roster, const transport::RdmaRails& offer, const Log& log, Joined& joined) {
  const Pairing pairing(
      roster, [](const pb::Member& member) -> auto& { return member.rdma_rail_names(); }, true);
  transport::Directory& directory = joined.directory;
  name_rails(pairing, log, joined.membership);
  for (const transport::RdmaRail& rail : offer.rails) directory.carriers.push_back(rail.carrier);
  pairing.arrange(directory.self, directory.carriers);
  directory.carriers.resize(pairing.rails());
  number_stations(directory, [&](std::uint32_t rank) {
    Names names = pairing.names(rank);
    pairing.arrange(rank, names);
    return join(names);
  });
}

}  // namespace

transport::RdmaRails offer_rails(const Settings& settings, Joined& joined, pb::Member& member) {
  listen_on_rails(settings, joined, member);
  transport::RdmaRails offer = transport::open_rdma_rails(settings);
  member.set_transport(static_cast<std::uint32_t>(offer.kind));
  member.set_needs_transport(offer.kind == settings.transport && offer.kind != TransportKind::tcp);
  for (const transport::RdmaRail& rail : offer.rails) member.add_rdma_rail_names(rail.name);
  member.set_lacking_rdma_rails(offer.lacking);
  return offer;
}

void pair_rails(const pb::Roster& roster, const transport::RdmaRails& offer, const Log& log, Joined& joined) {
  Membership& membership = joined.membership;
  transport::Directory& directory = joined.directory;
  const Pairing pairing(
      roster, [](const pb::Member& member) -> auto& { return member.rail_names(); });
  membership.rail_names = pairing.names(directory.self);
  membership.placement.rails = 1;
  if (membership.host_names.size() > 1) {
    pairing.arrange(directory.self, directory.rail_sources);
    pairing.arrange(directory.self, directory.rail_interfaces);
    for (std::uint32_t rank = 0; rank < membership.size(); ++rank)
      pairing.arrange(rank, directory.contacts[rank].rails);
    const TransportKind kind = agree_on_transport(roster, membership, log);
    const bool is_first_of_host =
        std::ranges::find(membership.placement.host_of, directory.contacts[directory.self].host) ==
        membership.placement.host_of.begin() + directory.self;
    if (offer.obstacle && is_first_of_host) log.warn("uses tcp and not verbs: " + *offer.obstacle);
    for (const std::string& remark : is_first_of_host ? offer.skipped : Names()) log.warn(remark);
    if (kind != TransportKind::tcp) return use_carriers(roster, offer, log, joined);
    directory.require_common_families(pairing.rails());
    name_rails(pairing, log, membership);
  }
  number_stations(directory, [&](std::uint32_t rank) { return tcp_nics(directory.contacts[rank]); });
}

}  // namespace shunt::control
