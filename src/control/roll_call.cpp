#include "control/roll_call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace shunt::control {
namespace {

constexpr auto kTimeToRetry = std::chrono::seconds(1);
constexpr int kMostNamedLinks = 4;

}  // namespace

std::optional<Error> RollCall::on_waiting(std::uint32_t rank, std::uint64_t call, const std::string& signature) {
  latest_calls_[rank] = call;
  if (call < call_) return std::nullopt;
  if (call > call_) waiting_.clear();
  call_ = call;
  const auto& [other, expected] = waiting_.empty() ? *waiting_.emplace(rank, signature).first : *waiting_.begin();
  if (signature != expected) {
    return Error(ErrorCode::invalid_usage,
                 fmt::format("ranks differ in collective {}: rank {} called {}, but rank {} called {}", call, other,
                             expected, rank, signature));
  }
  waiting_.emplace(rank, signature);
  return std::nullopt;
}

// A rank that stops in mid-call lets some of the others finish it, so they can be stuck in two collectives.
Error RollCall::on_timed_out(std::uint64_t call, std::string text) const {
  std::vector<int> absent;
  std::vector<int> behind;
  std::vector<bool> unheard(ranks_);
  int below_absent = 0;
  for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
    const auto latest = latest_calls_.find(rank);
    // Posts travel up the tree, so an absent rank may silence those below it.
    const bool cut_off = rank > 0 && (rank - 1) / 2 > 0 && unheard[(rank - 1) / 2];
    unheard[rank] = latest == latest_calls_.end() || latest->second + 1 < call;
    if (unheard[rank] && cut_off) {
      ++below_absent;
      continue;
    }
    if (unheard[rank] || latest->second < call) (unheard[rank] ? absent : behind).push_back(static_cast<int>(rank));
  }
  if (!absent.empty()) text += fmt::format("; no sign that {} entered the call", describe_ranks(absent));
  if (below_absent > 0) text += fmt::format(", nor of {} more whose word would pass through them", below_absent);
  if (!behind.empty()) text += fmt::format("; {} last waited in the collective before", describe_ranks(behind));
  if (absent.empty() && behind.empty()) text += "; every rank is in the call, so a link is stuck";
  int named_links = 0;
  for (const auto& [rank, silence] : silences_) {
    if (silence.first + 1 >= call && ++named_links <= kMostNamedLinks) text += "; " + silence.second;
  }
  return {ErrorCode::timed_out, text};
}

void RollCall::on_refused(std::uint32_t rank, std::uint64_t call, const std::string& text, Instant now) {
  refusals_.insert_or_assign(rank, Refusal{call, text, now + kTimeToRetry});
}

void RollCall::on_retried(std::uint32_t rank) {
  if (const auto found = refusals_.find(rank); found != refusals_.end()) found->second.retried = true;
}

std::optional<Error> RollCall::check_refusals(Instant now) const {
  const auto made_no_mistake = [&](const auto& waiter) {
    const auto refusal = refusals_.find(waiter.first);
    return refusal == refusals_.end() || refusal->second.call != call_;
  };
  for (const auto& [rank, refusal] : refusals_) {
    if (refusal.call != call_ || refusal.retried || now < refusal.due) continue;
    if (std::ranges::none_of(waiting_, made_no_mistake)) break;
    return Error(
        ErrorCode::invalid_usage,
        fmt::format("rank {} never entered collective {}, since its call was refused: {}", rank, call_, refusal.text));
  }
  return std::nullopt;
}

Instant RollCall::deadline(Instant now) const {
  Instant next = Instant::max();
  for (const auto& [rank, refusal] : refusals_) {
    if (!refusal.retried && refusal.due > now) next = std::min(next, refusal.due);
  }
  return next;
}

}  // namespace shunt::control
