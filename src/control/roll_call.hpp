#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "shunt/error.hpp"

namespace shunt::control {

/// Answers "who is waiting for whom" on rank 0, from what stuck ranks post. The caller owns the clock.
///
/// Ranks whose calls differ may run different schedules and never exchange a slice, so the data alone cannot tell.
class RollCall {
 public:
  explicit RollCall(std::uint32_t ranks) : ranks_(ranks) {}

  /// Returns an error if another rank waits in the same collective with another signature.
  std::optional<Error> on_waiting(std::uint32_t rank, std::uint64_t call, const std::string& signature);
  /// Adds to `text` who has not entered the collective, and which links are silent.
  [[nodiscard]] Error on_timed_out(std::uint64_t call, std::string text) const;
  void on_refused(std::uint32_t rank, std::uint64_t call, const std::string& text, Instant now);
  void on_retried(std::uint32_t rank);
  void on_silent(std::uint32_t rank, std::uint64_t call, const std::string& text) { silences_[rank] = {call, text}; }

  /// Returns an error if ranks wait for one whose call was refused a while ago and not made again. Ranks that all made
  /// the same mistake are left to recover from it.
  [[nodiscard]] std::optional<Error> check_refusals(Instant now) const;
  /// When `check_refusals` may next change its answer with no new post.
  [[nodiscard]] Instant deadline(Instant now) const;

 private:
  struct Refusal {
    std::uint64_t call;
    std::string text;
    Instant due;
    bool retried = false;
  };

  std::uint32_t ranks_;
  std::map<std::uint32_t, std::pair<std::uint64_t, std::string>> silences_;  ///< Each rank's latest, with its call.
  std::map<std::uint32_t, std::uint64_t> latest_calls_;                      ///< That each rank has waited in.
  std::uint64_t call_ = 0;                                                   ///< The latest that any rank waits in.
  std::map<std::uint32_t, std::string> waiting_;                             ///< The signatures posted for it.
  std::map<std::uint32_t, Refusal> refusals_;                                ///< Each rank's latest.
};

}  // namespace shunt::control
