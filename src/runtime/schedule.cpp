#include "shunt/schedule.hpp"

#include "base/fail.hpp"
#include "runtime/schedule_files.hpp"
#include "schedule/builtin.hpp"
#include "schedule/format.hpp"
#include "schedule/limits.hpp"

namespace shunt {
namespace {

schedule::Placement place(const Shape& shape) {
  if (shape.ranks < 1 || shape.ranks > static_cast<int>(schedule::kMaxRanks) || shape.ranks_per_host < 1 ||
      shape.rails < 1) {
    fail(ErrorCode::invalid_argument, "a shape needs 1 to {} ranks, and at least one rank a host and one rail",
         schedule::kMaxRanks);
  }
  schedule::Placement placement{.rails = static_cast<std::uint32_t>(shape.rails)};
  for (int rank = 0; rank < shape.ranks; ++rank) placement.host_of.push_back(rank / shape.ranks_per_host);
  return placement;
}

}  // namespace

Schedule::Schedule(std::shared_ptr<const schedule::Verified> verified) : verified_(std::move(verified)) {}

Schedule Schedule::load(const std::string& path) { return Schedule(runtime::load_schedule(path)); }

Schedule Schedule::parse(std::string_view bytes) {
  return Schedule(schedule::Verified::make(schedule::decode(bytes, "schedule")));
}

Schedule Schedule::builtin(std::string_view algorithm, Collective collective, const Shape& shape) {
  return Schedule(
      schedule::Verified::make(schedule::make_builtin(algorithm, collective, place(shape), shape.owner_shares)));
}

std::vector<std::string> Schedule::algorithms(Collective collective) { return schedule::algorithms_for(collective); }

const std::string& Schedule::name() const { return verified_->model().name; }
std::uint64_t Schedule::hash() const { return verified_->hash(); }
Collective Schedule::collective() const { return verified_->model().collective; }
int Schedule::ranks() const { return static_cast<int>(verified_->model().ranks); }
bool Schedule::same_bits() const { return verified_->same_bits(); }
std::string Schedule::to_json() const { return schedule::to_json(verified_->model()); }
std::string Schedule::to_binary() const { return schedule::to_binary(verified_->model()); }

}  // namespace shunt
