#include "shunt/schedule.hpp"

#include "schedule/builtin.hpp"
#include "schedule/format.hpp"

namespace shunt {

Schedule::Schedule(std::shared_ptr<const schedule::Verified> verified) : verified_(std::move(verified)) {}

Schedule Schedule::load(const std::string& path) { return Schedule(schedule::load(path)); }

Schedule Schedule::parse(std::string_view bytes) {
  return Schedule(schedule::Verified::make(schedule::decode(bytes, "schedule")));
}

Schedule Schedule::builtin(std::string_view algorithm, Collective collective, const Shape& shape) {
  return Schedule(schedule::Verified::make(
      schedule::make_builtin(algorithm, collective, schedule::place(shape), shape.owner_shares)));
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
