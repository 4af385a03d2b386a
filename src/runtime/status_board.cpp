#include "runtime/status_board.hpp"

#include <algorithm>
#include <numeric>

namespace shunt::runtime {
namespace {

constexpr std::size_t kKeptMigrations = 32;

}  // namespace

void StatusBoard::publish_choice(const Entry& entry, const adapt::Plan& plan) {
  const auto shares = entry.weigh(plan);
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  const std::scoped_lock lock(mutex_);
  status_.schedule = entry.name();
  status_.shares.resize(entry.shares.size());
  for (std::size_t lane = 0; lane < entry.shares.size(); ++lane)
    status_.shares[lane] = static_cast<double>(shares[lane]) / total;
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

}  // namespace shunt::runtime
