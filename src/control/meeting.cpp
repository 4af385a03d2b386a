#include "control/meeting.hpp"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <numeric>

#include "base/fail.hpp"
#include "base/interfaces.hpp"
#include "base/socket.hpp"
#include "control/interruption.hpp"
#include "control/message_stream.hpp"
#include "control/problem.hpp"
#include "control/rail_pairing.hpp"
#include "transport/stream_connection.hpp"
#include "wire/slice.hpp"

namespace shunt::control {
namespace {

using namespace std::chrono_literals;

Descriptor dial_once(const Venue& venue, Instant deadline) {
  transport::Dialer dialer(venue.addresses, std::nullopt, {.token = venue.token});
  while (true) {
    if (auto greeted = dialer.advance()) return std::move(greeted->socket);
    if (Clock::now() >= deadline) fail(ErrorCode::timed_out, "{}", dialer.describe_attempts());
    Interruptible::wait({dialer.interest()}, std::min(deadline, dialer.deadline()));
  }
}

Descriptor dial(const Venue& venue, Instant deadline) {
  for (Duration pause = 2ms;; pause = std::min<Duration>(2 * pause, 250ms)) {
    try {
      return dial_once(venue, deadline);
    } catch (const transport::NoCommonFamily& error) {
      fail(ErrorCode::invalid_usage, "cannot reach the meeting: {}", error.what());
    } catch (const Error& error) {
      Interruptible::check();
      if (!venue.may_open_late) {
        fail(error.code(),
             "cannot reach the process that made the unique id, or the one start that it serves is over: {}",
             error.what());
      }
      if (Clock::now() >= deadline) {
        fail(ErrorCode::timed_out, "cannot reach rank 0 within SHUNT_TIMEOUT, or its SHUNT_TOKEN is another: {}",
             error.what());
      }
    }
    Interruptible::wait({}, Clock::now() + pause);
  }
}

/// Equal for processes that share a kernel, and so its cores.
std::string machine_id() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return boot;
}

/// A launcher may bind each rank to a core, and a container may have few of the machine's.
std::string allowed_cores() {
  std::string mask(1024, '\0');
  if (sched_getaffinity(getpid(), mask.size(), reinterpret_cast<cpu_set_t*>(mask.data())) != 0) return "\1";
  return mask.substr(0, mask.find_last_not_of('\0') + 1);
}

std::uint32_t count_cores(const pb::Roster& roster, const std::string& machine) {
  std::vector<std::uint8_t> any;
  for (const pb::Member& member : roster.members()) {
    if (!member.host_id().starts_with(machine)) continue;
    any.resize(std::max(any.size(), member.cores().size()));
    std::ranges::transform(member.cores(), any, any.begin(), std::bit_or<std::uint8_t>());
  }
  return std::transform_reduce(any.begin(), any.end(), 0, std::plus(),
                               [](std::uint8_t bits) { return std::popcount(bits); });
}

/// Equal for processes that can reach each other's abstract Unix sockets.
std::string host_id(const Application& application) {
  struct stat network {};
  stat("/proc/thread-self/ns/net", &network);
  const Settings& settings = application.settings;
  return fmt::format("{} {} {} {} {}", machine_id(), network.st_ino, host_name(), settings.host_id,
                     settings.shared_memory ? 0 : application.rank);
}

/// `reached` is the address from which this rank reached the meeting, and so the likeliest to reach the other ranks.
std::vector<Address> control_addresses(const Settings& settings, const Address& reached) {
  std::vector<Address> addresses = addresses_of(meeting_interfaces(settings), Venue::kMaxAddresses);
  const auto listed =
      std::erase_if(addresses, [&](const Address& address) { return address.host() == reached.host(); });
  if (listed > 0 || (settings.socket_interfaces.empty() && !reached.is_loopback())) {
    addresses.insert(addresses.begin(), reached.with_port(0));
  }
  return addresses;
}

pb::Member start_listening(const Application& application, const Address& reached, Joined& joined) {
  const Settings& settings = application.settings;
  pb::Member member;
  member.set_host_id(host_id(application));
  member.set_host_name(settings.host_id.empty() ? host_name() : settings.host_id);
  member.set_has_device(application.has_device);
  member.set_equipment(application.equipment);
  member.set_cores(allowed_cores());
  std::uint64_t name = 0;
  fill_random(std::as_writable_bytes(std::span(&name, 1)));
  member.set_local(joined.listener.listen(Address::local(fmt::format("shunt-{:016x}", name))).bytes());
  for (const Address& address :
       joined.listener.listen_on_any(control_addresses(settings, reached), Venue::kMaxAddresses + 1)) {
    member.add_control(address.bytes());
  }
  return member;
}

pb::Join make_join(const Venue& venue, const Application& application) {
  pb::Join join;
  join.set_protocol(wire::kProtocolVersion);
  join.set_rank(application.rank);
  join.set_size(application.size);
  join.set_timeout_ms(std::chrono::ceil<std::chrono::milliseconds>(application.settings.timeout).count());
  join.set_meets_again(venue.reused);
  std::map<std::string, std::string> terms = application.terms;
  terms.merge(application.settings.agreed_values());
  for (const auto& [name, value] : terms) {
    pb::Term& term = *join.add_terms();
    term.set_name(name);
    term.set_value(value);
  }
  return join;
}

pb::Roster await_roster(MessageStream& stream, Instant deadline) {
  while (true) {
    pb::Roster roster;
    if (const auto message = stream.receive(); message && roster.ParseFromString(*message)) return roster;
    if (stream.ended()) fail(ErrorCode::remote, "the process that serves the meeting has gone: {}", *stream.ended());
    if (Clock::now() >= deadline) fail(ErrorCode::timed_out, "the process that serves the meeting does not answer");
    std::vector<pollfd> interests;
    stream.add_interests(interests);
    Interruptible::wait(interests, deadline);
  }
}

transport::Contact to_contact(const pb::Member& member, std::uint32_t host) {
  transport::Contact contact{.host = host, .local = Address::from_bytes(member.local())};
  for (const std::string& address : member.control()) contact.control.push_back(Address::from_bytes(address));
  for (const std::string& address : member.rails()) contact.rails.push_back(unpack_addresses(address));
  if (contact.rails.empty()) contact.rails = {contact.control};
  return contact;
}

void read_roster(const pb::Roster& roster, const Application& application, Joined& joined) {
  Membership& membership = joined.membership;
  transport::Directory& directory = joined.directory;
  membership.rank = directory.self = application.rank;
  roster.token().copy(reinterpret_cast<char*>(directory.token.data()), directory.token.size());
  const std::string machine = machine_id();
  membership.ranks_on_this_machine = 0;
  membership.cores_on_this_machine = count_cores(roster, machine);
  std::map<std::string, std::uint32_t> hosts;
  for (const pb::Member& member : roster.members()) {
    const auto [host, is_new] = hosts.try_emplace(member.host_id(), hosts.size());
    if (is_new) membership.host_names.push_back(member.host_name());
    if (!member.has_device() && !membership.rank_without_device) membership.rank_without_device = membership.size();
    if (member.equipment() != roster.members(0).equipment()) membership.rank_equipped_otherwise = membership.size();
    membership.placement.host_of.push_back(host->second);
    membership.ranks_on_this_machine += member.host_id().starts_with(machine) ? 1 : 0;
    directory.contacts.push_back(to_contact(member, host->second));
  }
}

}  // namespace

std::string Membership::describe(std::uint32_t other) const {
  return fmt::format("rank {} on {}", other, host_names[placement.host_of[other]]);
}

Joined meet(const Venue& venue, const Application& application) {
  std::optional<Error> problem = application.problem;
  Descriptor socket;
  try {
    socket = dial(venue, Clock::now() + (problem ? std::min<Duration>(5s, application.settings.timeout)
                                                 : application.settings.timeout));
  } catch (const Error& error) {
    throw problem.value_or(error);
  }
  keep_alive(socket);

  Joined joined;
  pb::Join join = make_join(venue, application);
  transport::RdmaRails offer;
  try {
    if (!problem) *join.mutable_member() = start_listening(application, local_address(socket), joined);
    if (!problem) offer = offer_rails(application.settings, joined, *join.mutable_member());
  } catch (const Error& error) {
    problem = error;
  }
  if (problem) *join.mutable_problem() = to_problem(*problem);

  MessageStream stream(transport::make_stream_connection(std::move(socket), transport::kControlFrame));
  stream.send(join.SerializeAsString());
  // The server's own time-out comes first, and can say who is missing.
  const pb::Roster roster = await_roster(stream, Clock::now() + application.settings.timeout + 2s);
  if (problem) throw Error(*problem);
  if (roster.has_problem()) throw to_error(roster.problem());
  read_roster(roster, application, joined);
  pair_rails(roster, offer, Log(application.settings.log_level, static_cast<int>(application.rank)), joined);
  return joined;
}

}  // namespace shunt::control
