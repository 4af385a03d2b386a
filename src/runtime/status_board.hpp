#pragma once

#include <map>
#include <mutex>

#include "runtime/catalog.hpp"
#include "shunt/status.hpp"

namespace shunt::runtime {

/// The parts of a Status that change seldom, written by both executors and read by any thread.
class StatusBoard {
 public:
  /// A plan, and the schedule of the largest call under it.
  struct PlanUse {
    std::uint64_t epoch = 0;
    Instant since;
    std::string reason;
    std::uint64_t bytes = 0;
    VerifiedPointer schedule;
    std::vector<double> shares;
  };

  /// What a flight record holds besides the status.
  struct History {
    std::vector<PlanUse> plans;                              ///< The latest, oldest first.
    std::map<std::uint64_t, std::vector<Finding>> findings;  ///< After each decision, by its number.
    Instant blamed_since;
  };

  template <typename Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change(status_);
    date_blame();
  }

  /// The slot is an Occasion's. Repeating its choice takes no lock.
  void publish_choice(const Entry& entry, const adapt::Plan& plan, std::uint64_t bytes,
                      std::size_t slot = Occasion::kHostSlots);
  void repeat_choice(std::size_t slot) { latest_slot_.store(slot, std::memory_order_relaxed); }
  /// Replaces an earlier record of the same migration.
  void publish_migration(const Migration& migration);

  /// `blame` describes the first. True if they differ from the last.
  bool publish_findings(const std::vector<Finding>& findings, const std::string& blame);
  void publish_decision(Decision decision);
  [[nodiscard]] Status read() const;
  [[nodiscard]] History history() const;

 private:
  struct Choice {
    std::string schedule;
    std::vector<double> shares;
  };

  /// These need the lock.
  void note_use(const Entry& entry, const adapt::Plan& plan, std::uint64_t bytes, const Choice& choice);
  void date_blame();

  mutable std::mutex mutex_;
  Status status_;
  std::array<Choice, Occasion::kHostSlots + 1> choices_;
  std::atomic<std::size_t> latest_slot_ = 0;
  std::string surveyed_blame_;
  History history_;
  std::optional<std::pair<int, bool>> blamed_;  ///< The rail, and whether it is dead.
};

}  // namespace shunt::runtime
