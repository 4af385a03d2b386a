#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "adapt/plan.hpp"
#include "base/settings.hpp"
#include "runtime/schedule_files.hpp"
#include "schedule/cost.hpp"

namespace shunt::runtime {

/// A schedule that fits this job, with what choosing and running it needs.
struct Entry {
  VerifiedPointer verified;
  schedule::Cost cost;
  std::vector<std::uint64_t> shares;
  std::vector<std::uint32_t> rails;  ///< One that each lane uses.
  std::uint64_t layout = adapt::kLanePerRail;

  [[nodiscard]] const std::string& name() const { return verified->model().name; }
};
using EntryPointer = std::shared_ptr<const Entry>;

/// The schedules that a rank knows: built in, from SHUNT_SCHEDULES, and admitted.
class Catalog {
 public:
  Catalog(schedule::Placement placement, const Settings& settings, std::vector<VerifiedPointer> configured, Log log);

  /// These three may be called by any thread, and throw if the schedule is unknown or does not fit the job.
  void admit(const VerifiedPointer& verified);
  [[nodiscard]] adapt::Choice find(Collective collective, const std::string& name) const;
  EntryPointer resolve(Collective collective, const adapt::Choice& choice);

  /// The rest belongs to the thread that runs collectives, and gives the same answers on every rank.
  const EntryPointer& choose_default(Collective collective, std::uint64_t block_bytes, DataType type);
  const EntryPointer& barrier();
  const EntryPointer& uneven_all_to_all();
  /// False, with one warning, if the ranks could end with different bits and the user has not allowed that.
  bool may_run(const Entry& entry, DataType type);

 private:
  struct Defaults {
    std::vector<EntryPointer> preferred;
    std::vector<EntryPointer> builtins;
  };

  void check_fit(const schedule::Model& model) const;
  [[nodiscard]] EntryPointer make_entry(const VerifiedPointer& verified) const;
  const Defaults& defaults_for(Collective collective);
  [[nodiscard]] bool is_safe(const Entry& entry, DataType type) const;

  const schedule::Placement placement_;
  const std::string algorithm_;
  const bool same_bits_;
  const std::vector<VerifiedPointer> configured_;
  const Log log_;

  mutable std::mutex mutex_;
  std::map<std::pair<Collective, std::string>, VerifiedPointer> admitted_;
  std::map<std::pair<Collective, std::string>, EntryPointer> builtins_;

  std::array<std::optional<Defaults>, static_cast<int>(Collective::all_to_all) + 1> defaults_;
  EntryPointer barrier_;
  EntryPointer uneven_all_to_all_;
  bool warned_of_bits_ = false;
};

}  // namespace shunt::runtime
