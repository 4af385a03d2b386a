#include "runtime/status_board.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace shunt::runtime {
namespace {

constexpr std::size_t kKeptMigrations = 32;
constexpr std::size_t kKeptDecisions = 64;
/// Each keeps a schedule in memory.
constexpr std::size_t kKeptPlans = 8;

}  // namespace

void StatusBoard::publish_choice(const Entry& entry, const adapt::Plan& plan, std::uint64_t bytes, std::size_t slot) {
  const auto shares = entry.weigh(plan);
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  const std::scoped_lock lock(mutex_);
  Choice& choice = choices_[slot];
  choice.schedule = entry.name();
  choice.shares.resize(entry.shares.size());
  for (std::size_t lane = 0; lane < entry.shares.size(); ++lane)
    choice.shares[lane] = static_cast<double>(shares[lane]) / total;
  repeat_choice(slot);
  note_use(entry, plan, bytes, choice);
}

void StatusBoard::note_use(const Entry& entry, const adapt::Plan& plan, std::uint64_t bytes, const Choice& choice) {
  std::vector<PlanUse>& plans = history_.plans;
  if (plans.empty() || plans.back().epoch < plan.epoch) {
    if (plans.size() == kKeptPlans) plans.erase(plans.begin());
    plans.push_back({plan.epoch, Clock::now(), plan.reason});
  }
  PlanUse& use = plans.back();
  if (use.epoch != plan.epoch || (use.schedule && bytes <= use.bytes)) return;
  use.bytes = bytes;
  use.schedule = entry.verified;
  use.shares = choice.shares;
}

void StatusBoard::date_blame() {
  std::optional<std::pair<int, bool>> blamed;
  if (status_.blame) blamed = {status_.blame->rail, false};
  if (!status_.findings.empty()) blamed = {status_.findings.front().rail, status_.findings.front().speed == 0};
  if (std::exchange(blamed_, blamed) != blamed) history_.blamed_since = Clock::now();
}

StatusBoard::History StatusBoard::history() const {
  const std::scoped_lock lock(mutex_);
  return history_;
}

void StatusBoard::publish_migration(const Migration& migration) {
  const std::scoped_lock lock(mutex_);
  std::vector<Migration>& migrations = status_.migrations;
  const auto earlier = std::ranges::find_if(migrations, [&](const Migration& other) {
    return other.epoch == migration.epoch && other.on_device == migration.on_device;
  });
  if (earlier != migrations.end()) {
    *earlier = migration;
    return;
  }
  status_.epoch = std::max(status_.epoch, migration.epoch);
  ++status_.migration_count;
  if (migrations.size() == kKeptMigrations) migrations.erase(migrations.begin());
  migrations.push_back(migration);
}

bool StatusBoard::publish_findings(const std::vector<Finding>& findings, const std::string& blame) {
  const std::scoped_lock lock(mutex_);
  const bool differ = findings.size() != status_.findings.size() || blame != surveyed_blame_;
  status_.findings = findings;
  surveyed_blame_ = blame;
  date_blame();
  return differ;
}

void StatusBoard::publish_decision(Decision decision) {
  const std::scoped_lock lock(mutex_);
  std::vector<Decision>& decisions = status_.decisions;
  decision.number = decisions.empty() ? 0 : decisions.back().number + 1;
  decision.epoch = status_.epoch;
  decision.time = std::chrono::system_clock::now();
  if (decisions.size() == kKeptDecisions) {
    const auto late = std::ranges::find(decisions, Decision::Kind::late_rank, &Decision::kind);
    const auto dropped = late != decisions.end() ? late : decisions.begin();
    history_.findings.erase(dropped->number);
    decisions.erase(dropped);
  }
  if (!status_.findings.empty()) history_.findings[decision.number] = status_.findings;
  decisions.push_back(std::move(decision));
}

Status StatusBoard::read() const {
  const std::scoped_lock lock(mutex_);
  Status status = status_;
  const Choice& choice = choices_[latest_slot_.load(std::memory_order_relaxed)];
  status.schedule = choice.schedule;
  status.shares = choice.shares;
  if (status.findings.empty()) return status;
  const Finding& worst = status.findings.front();
  const std::optional<int> rank = worst.from && worst.to ? std::nullopt : worst.from ? worst.from : worst.to;
  status.blame = {worst.rail, rank, worst.speed, surveyed_blame_};
  return status;
}

}  // namespace shunt::runtime
