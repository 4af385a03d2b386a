#include "control/launcher.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "control/meeting_server.hpp"
#include "control/pmix.hpp"

namespace shunt::control {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string(trim(value != nullptr ? value : ""));
}

bool is_set(const char* name) { return !variable(name).empty(); }

struct Launcher {
  const char* rank;
  const char* size;
};

constexpr Launcher kOwn{"SHUNT_RANK", "SHUNT_SIZE"};
constexpr Launcher kTorchrun{"RANK", "WORLD_SIZE"};
constexpr Launcher kOpenMpi{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"};
constexpr Launcher kHydra{"PMI_RANK", "PMI_SIZE"};
constexpr Launcher kSlurm{"SLURM_PROCID", "SLURM_NTASKS"};

// Launchers nest, and the inner one inherits the outer one's variables. So the usual inner ones come first.
const Launcher* find_launcher(const Settings& settings) {
  if (is_set(kOwn.rank) || is_set(kOwn.size)) return &kOwn;
  for (const Launcher* launcher : {&kTorchrun, &kOpenMpi, &kHydra}) {
    if (is_set(launcher->rank) && is_set(launcher->size)) return launcher;
  }
  // A batch script has a rank and a size too, but runs alone.
  const bool has_peers = is_set("SLURM_STEP_NODELIST") || is_set("MASTER_ADDR") || !settings.root.empty();
  return is_set(kSlurm.rank) && has_peers ? &kSlurm : nullptr;
}

std::uint32_t read_number(const char* name, std::int64_t least, std::int64_t greatest) {
  const auto number = parse_integer(variable(name));
  if (!number || *number < least || *number > greatest) {
    refuse("{}={}: expected a number from {} to {}", name, variable(name), least, greatest);
  }
  return static_cast<std::uint32_t>(*number);
}

Venue from_hex(const std::string& text) {
  Venue::Bytes bytes{};
  for (std::size_t index = 0; index < bytes.size() && text.size() == 2 * bytes.size(); ++index) {
    std::uint8_t value = 0;
    std::from_chars(&text[2 * index], &text[2 * index] + 2, value, 16);
    bytes[index] = std::byte{value};
  }
  try {
    return Venue::from_bytes(bytes);
  } catch (const Error& error) {
    fail(error.code(), "SHUNT_ID: {}", error.what());
  }
}

/// The launcher's own port is taken, so the job gets one below the kernel's ephemeral range that follows from it.
std::string derive_root(const std::string& host, const std::string& job) {
  const bool bare_ipv6 = host.find(':') != std::string::npos && !host.starts_with('[');
  return fmt::format("{}:{}", bare_ipv6 ? fmt::format("[{}]", host) : host, 20000 + hash_bytes(job) % 10000);
}

/// `job` tells jobs apart where the user gives no secret.
Venue venue_at(const std::string& root, const std::string& job, const Settings& settings, std::uint32_t rank) {
  const std::string secret = settings.token + '\n' + job;
  Venue venue{.token = std::bit_cast<transport::Token>(std::array{hash_bytes(secret, 1), hash_bytes(secret, 2)}),
              .addresses = Address::resolve(root),
              .may_open_late = true};
  if (rank != 0) return venue;
  // Many hosts resolve their own name to loopback, where no other host would find the meeting.
  const std::string host = root.substr(0, root.rfind(':'));
  const bool exact = host == "localhost" || host.starts_with('[') || Address::parse_host(host);
  std::vector<Address> addresses = venue.addresses;
  if (!exact) {
    addresses.clear();
    for (const char* any : {"::", "0.0.0.0"}) {
      if (const auto address = Address::parse_host(any))
        addresses.push_back(address->with_port(venue.addresses[0].port()));
    }
  }
  try {
    open_venue_at(addresses, venue.token);
  } catch (const Error& error) {
    fail(error.code(), "{}; set SHUNT_ROOT to a free HOST:PORT on rank 0's host", error.what());
  }
  return venue;
}

Venue venue_through_pmix(const Settings& settings, std::uint32_t rank) {
  const std::optional<Venue> own = rank == 0 ? std::optional(open_venue(settings)) : std::nullopt;
  try {
    return Venue::from_bytes(share_through_pmix(own ? own->to_bytes() : Venue::Bytes{}, settings.timeout));
  } catch (const Error& error) {
    if (own) close_venue(*own, error, {});
    throw;
  }
}

Venue find_venue(const Launcher& launcher, const Settings& settings, std::uint32_t rank) {
  if (&launcher == &kOwn && is_set("SHUNT_ID")) {
    Venue venue = from_hex(variable("SHUNT_ID"));
    venue.reused = true;
    return venue;
  }
  if (!settings.root.empty()) return venue_at(settings.root, "", settings, rank);
  if (&launcher != &kOwn && &launcher != &kTorchrun && is_set("PMIX_NAMESPACE")) {
    return venue_through_pmix(settings, rank);
  }
  if (is_set("MASTER_ADDR")) {
    const std::string job = variable("MASTER_PORT") + ' ' + variable("TORCHELASTIC_RUN_ID");
    return venue_at(derive_root(variable("MASTER_ADDR"), variable("MASTER_PORT")), job, settings, rank);
  }
  if (is_set("SLURM_STEP_NODELIST")) {
    const std::string job = variable("SLURM_JOB_ID") + '.' + variable("SLURM_STEP_ID");
    return venue_at(derive_root(first_slurm_host(variable("SLURM_STEP_NODELIST")), job), job, settings, rank);
  }
  refuse("{} is set, but nothing says where the ranks meet; set SHUNT_ROOT to a HOST:PORT on rank 0's host",
         launcher.rank);
}

}  // namespace

std::string first_slurm_host(const std::string& list) {
  std::string host;
  for (std::size_t index = 0; index < list.size() && list[index] != ','; ++index) {
    if (list[index] != '[') {
      host += list[index];
      continue;
    }
    const std::size_t close = std::min(list.find(']', index), list.size());
    host += list.substr(index + 1, std::min(list.find_first_of(",-", index), close) - index - 1);
    index = close;
  }
  return host;
}

Launch find_launch(const Settings& settings) {
  const Launcher* launcher = find_launcher(settings);
  Launch launch;
  if (launcher != nullptr) {
    launch.size = read_number(launcher->size, 1, std::numeric_limits<std::int32_t>::max());
    launch.rank = read_number(launcher->rank, 0, launch.size - 1);
  }
  launch.venue = launch.size == 1 ? open_venue(settings) : find_venue(*launcher, settings, launch.rank);
  return launch;
}

}  // namespace shunt::control
