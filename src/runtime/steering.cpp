#include "runtime/steering.hpp"

#include "base/fail.hpp"
#include "base/thread.hpp"
#include "repair/child.hpp"
#include "repair/measured_fabric.hpp"
#include "runtime/health.hpp"

namespace shunt::runtime {
namespace {

constexpr auto kBetweenWarnings = std::chrono::seconds(60);

/// On one host there is nothing to survey.
AdaptMode mode_for(const Settings& settings, const control::Membership& membership) {
  return membership.host_names.size() > 1 ? settings.adapt : std::min(settings.adapt, AdaptMode::rebalance);
}

}  // namespace

Steering::Steering(const control::Membership& membership, const Settings& settings, const Site& site,
                   control::ControlPlane& control, StatusBoard& board)
    : membership_(membership),
      site_(site),
      mode_(mode_for(settings, membership)),
      timeout_(settings.timeout),
      log_(settings.log_level),
      control_(control),
      board_(board),
      first_ranks_(control.switchboard().directory().first_ranks_of_stations()),
      guidance_(membership.size(), membership.placement.rails, mode_ == AdaptMode::full) {
  const bool may_compress = settings.compression != Compression::off && membership.host_names.size() > 1;
  if (may_compress)
    compression_ = std::make_unique<LinkCompression>(membership, describe_setting(), describe_terrain());
  const bool repairs = mode_ == AdaptMode::full;
  if (membership.rank != 0 || (!may_compress && !repairs)) return;
  setting_ = describe_setting();
  setting_->deterministic = settings.deterministic;
  setting_->solver = settings.solver == "installed" ? installed_solver() : settings.solver;
  if (!repairs) return;
  repair::capture_environment();
  repairer_ = std::make_unique<repair::Repairer>(*setting_);
}

Steering::~Steering() {
  if (!solver_.joinable()) return;
  repairer_->cancel();
  solver_.join();
}

std::uint32_t Steering::station_of(std::uint32_t rank) const {
  return control_.switchboard().directory().contacts[rank].station;
}

link::Network Steering::add_driver(link::Poller::Manner manner, link::Traffic& traffic) {
  const link::Keeper::Callbacks callbacks{std::bind_front(&Steering::on_complaint, this), [this] { control_.wake(); },
                                          std::bind_front(&Steering::on_cut, this)};
  Driver& driver = drivers_.emplace_back(manner, guidance_, callbacks);
  link::Network network{
      control_.switchboard(),         driver.poller, driver.keeper, guidance_, traffic, membership_.placement.rails,
      link::patience_within(timeout_)};
  if (compression_) compression_->add_driver(network);
  return network;
}

repair::Setting Steering::describe_setting() const {
  std::vector<std::uint32_t> stations(membership_.size());
  for (std::uint32_t rank = 0; rank < stations.size(); ++rank) stations[rank] = station_of(rank);
  return {site_.fabric, site_.is_nominal, membership_.placement, stations};
}

std::optional<adapt::Terrain> Steering::terrain() const {
  return setting_ ? std::optional(describe_terrain()) : std::nullopt;
}

// Only a job that dispatches gets a demand, so no other pays for this.
std::vector<std::uint16_t> Steering::rail_shares(const adapt::Table& table) {
  if (table.demand.empty()) return {};
  if (!terrain_) terrain_ = describe_terrain();
  return adapt::synthesise_rail_shares(*terrain_, table.findings, table.demand, station_of(membership_.rank));
}

adapt::Terrain Steering::describe_terrain() const {
  const repair::Setting setting = describe_setting();
  const std::vector<std::vector<double>> speeds = repair::expected_speeds(setting);
  const std::vector<std::vector<std::uint32_t>> switches = repair::nic_switches(setting);
  const bool are_hosts = first_ranks_.size() == membership_.host_names.size();
  adapt::Terrain terrain{.rails = membership_.rail_names};
  for (const std::uint32_t rank : first_ranks_) {
    const std::uint32_t host = membership_.placement.host_of[rank];
    terrain.stations.push_back({are_hosts ? membership_.host_names[host] : membership_.describe(rank), host,
                                speeds[station_of(rank)], switches[station_of(rank)]});
  }
  return terrain;
}

fabric::Fabric Steering::measured_fabric(const adapt::Policy& policy) const {
  if (!setting_) fail(ErrorCode::internal, "rank {} measures no fabric", membership_.rank);
  return repair::measured_fabric(*setting_, policy.findings(), policy.sound_rate(), repair::Purpose::record);
}

// Acknowledgements return the way that frames went, so a way that is dead in one direction is dead in both.
void Steering::advise(const adapt::Findings& findings) {
  const std::uint32_t own = station_of(membership_.rank);
  for (std::uint32_t peer = 0; peer < membership_.size(); ++peer) {
    for (std::uint32_t rail = 0; rail < membership_.placement.rails; ++rail) {
      const bool can_answer = adapt::speed_between(findings, station_of(peer), own, rail) > 0;
      const double speed = can_answer ? adapt::speed_between(findings, own, station_of(peer), rail) : 0;
      guidance_.set_speed(peer, rail, static_cast<float>(speed));
    }
  }
  on_connection();
}

// The policy gives its own warning, once it knows which end is at fault.
void Steering::on_complaint(const link::Complaint& complaint) {
  if (mode_ == AdaptMode::full) {
    return control_.complain({station_of(membership_.rank), station_of(complaint.peer), complaint.rail});
  }
  const Instant now = Clock::now();
  if (!complaint.is_dead || now < next_warning_.at(complaint.rail).load()) return;
  next_warning_.at(complaint.rail) = now + kBetweenWarnings;
  log_.warn(fmt::format("nothing from rank {} gets through to {} over {}, so its traffic takes another way",
                        membership_.rank, membership_.describe(complaint.peer),
                        membership_.rail_names[complaint.rail]));
}

void Steering::on_cut(const link::Bundle::Cut& cut) {
  control_.announce_failure(lost_connection(membership_, cut.peer, cut.cause), control::kNoneDoomed);
}

void Steering::on_calls(adapt::CallWindow window) {
  control_.tell_policy(
      [window = std::move(window)](adapt::Policy& policy, Instant now) { policy.on_calls(window, now); });
}

void Steering::on_demand(adapt::Demand demand) {
  control_.tell_policy(
      [demand = std::move(demand)](adapt::Policy& policy, Instant now) { policy.on_demand(demand, now); });
}

void Steering::on_uneven_lanes(adapt::Change change) {
  if (mode_ != AdaptMode::full) {
    control_.request(std::move(change));
    return;
  }
  control_.tell_policy(
      [change = std::move(change)](adapt::Policy& policy, Instant now) { policy.on_uneven_lanes(change, now); });
}

void Steering::on_connection() {
  for (Driver& driver : drivers_) driver.poller.interrupt();
}

void Steering::pause_until(Instant end, std::uint32_t spared_rails) {
  guidance_.pause_until(end, spared_rails);
  on_connection();
}

void Steering::pardon() {
  guidance_.pardon();
  on_connection();
}

bool Steering::is_quiet() const {
  return std::ranges::all_of(drivers_, [](const Driver& driver) { return driver.keeper.is_quiet(); });
}

void Steering::on_bulletin(const adapt::Bulletin& bulletin) {
  const auto rank_of = [&](const std::optional<std::uint32_t>& station) {
    return station ? std::optional(static_cast<int>(first_ranks_.at(*station))) : std::nullopt;
  };
  std::vector<Finding> findings;
  for (const adapt::Finding& finding : bulletin.findings.value_or(adapt::Findings{})) {
    findings.push_back({static_cast<int>(finding.rail), rank_of(finding.from), rank_of(finding.to), finding.speed});
  }
  const bool is_news = bulletin.findings && board_.publish_findings(findings, bulletin.blame);
  const Decision& decision = bulletin.decision;
  if (bulletin.findings && decision.kind == Decision::Kind::survey) advise(*bulletin.findings);
  board_.publish_decision(decision);
  if (membership_.rank != 0) return;

  using enum Decision::Kind;
  const std::string line = fmt::format("{}: {} ({})", name_of(decision.kind), decision.text, decision.evidence);
  const bool is_routine = decision.kind == survey || decision.kind == confirm || decision.kind == late_rank ||
                          decision.kind == dead_rank || (decision.kind == keep && findings.empty());
  is_news || !is_routine ? log_.warn(line) : log_.info(line);
}

// The policy asks for one remedy at a time.
void Steering::solve(adapt::Case problem) {
  if (solver_.joinable()) solver_.join();
  const auto answer = [this](adapt::Remedy remedy) {
    control_.tell_policy(
        [remedy = std::move(remedy)](adapt::Policy& policy, Instant now) { policy.on_remedy(remedy, now); });
  };
  try {
    solver_ = start_thread("shunt-solver", [this, answer, problem] { answer(repairer_->remedy(problem)); });
  } catch (const std::exception& exception) {
    answer({.rail_speeds = std::move(problem.rail_speeds),
            .repairs = std::move(problem.repairs),
            .failure = exception.what()});
  }
}

}  // namespace shunt::runtime
