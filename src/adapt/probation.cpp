#include "adapt/probation.hpp"

#include <algorithm>

#include "base/fail.hpp"

namespace shunt::adapt {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstPeriod = 1s;
constexpr Duration kLongestPeriod = 4s;
constexpr Duration kLongestFalseHope = 6s;
/// A link that fails within this time of its return, besides its hold, has relapsed. Surveys can miss several brief
/// failures in a row.
constexpr Duration kRelapseTime = 30s;
constexpr Duration kFirstHold = 4s;
constexpr int kMostDoublings = 6;
/// Readings that the processors limited, before a survey decides.
constexpr int kMostDoubts = 3;

bool names_subject(const Findings& findings, const Finding& finding) {
  return std::ranges::any_of(findings, [&](const Finding& other) {
    return other.has_same_subject(finding) || other.has_same_subject({finding.rail, finding.to, finding.from});
  });
}

}  // namespace

Probation::Subject Probation::subject_of(const Finding& finding) {
  const std::uint32_t one = finding.from.value_or(finding.to.value_or(0));
  const std::uint32_t other = finding.to.value_or(one);
  return {finding.rail, std::min(one, other), std::max(one, other)};
}

Duration Probation::hold_of(const History& history) {
  return history.relapses == 0 ? Duration{} : kFirstHold * (1 << std::min(history.relapses - 1, kMostDoublings));
}

// Checks are counted, and not the time, since a long gap between two could hide a bad spell.
bool Probation::is_held(const Finding& finding) {
  const History& history = histories_[subject_of(finding)];
  return history.relapses > 0 && (history.good_checks - 1) * kFirstPeriod < hold_of(history);
}

// A survey waits for the backlog to drain, and by then a brief failure may be over.
void Probation::add_relapses(Findings& findings, const std::set<Leg>& complaints, Instant now) const {
  for (const auto& [subject, history] : histories_) {
    if (!history.returned || now - *history.returned >= kRelapseTime) continue;
    const Findings& before = history.before_return;
    const bool was_left = std::ranges::any_of(complaints, [&](const Leg& leg) {
      return speed_between(before, leg.from, leg.to, leg.rail) < 1 &&
             speed_between(findings, leg.from, leg.to, leg.rail) == 1;
    });
    if (was_left && !names_subject(findings, before.front()))
      findings.insert(findings.end(), before.begin(), before.end());
  }
}

Findings Probation::review(Findings& findings, double sound_rate, Instant now) {
  Findings newly_held;
  Findings known = findings_;
  for (const Finding& finding : findings) {
    History& history = histories_[subject_of(finding)];
    const std::optional<Instant> returned = std::exchange(history.returned, std::nullopt);
    if (!returned) continue;
    history.relapses = now - *returned < kRelapseTime + hold_of(history) ? history.relapses + 1 : 0;
    history.good_checks = 0;
    if (history.relapses == 0) continue;
    newly_held.push_back(finding);
    // A survey may have seen only a part of a brief failure.
    known.insert(known.end(), history.before_return.begin(), history.before_return.end());
  }
  for (const Finding& old : known) {
    if (!is_held(old)) continue;
    const auto same = std::ranges::find_if(findings, [&](const Finding& other) { return other.has_same_subject(old); });
    if (same == findings.end()) {
      findings.push_back(old);
    } else if (names_subject(findings_, old)) {
      same->speed = std::min(same->speed, old.speed);
    }
  }
  note_returns(findings, now);

  std::ranges::stable_sort(findings, {}, &Finding::speed);
  false_hope_ = std::min(2 * false_hope_ + kFirstPeriod, kLongestFalseHope);
  next_check_ = now + std::max(period_, false_hope_);
  findings_ = findings;
  sound_rate_ = sound_rate;
  return newly_held;
}

void Probation::note_returns(const Findings& findings, Instant now) {
  for (const Finding& old : findings_) {
    if (names_subject(findings, old)) continue;
    History& history = histories_[subject_of(old)];
    if (std::exchange(history.returned, now) != now) history.before_return.clear();
    history.before_return.push_back(old);
  }
}

void Probation::on_swap(Instant now) {
  false_hope_ = {};
  period_ = kFirstPeriod;
  next_check_ = now + period_;
}

// The partner is the free one with the soundest NIC and path, and changes from check to check. In a good spell it
// stays, since a dead path that no traffic has met would end every spell.
std::optional<Leg> Probation::leg_for(const Finding& finding, const std::vector<Leg>& taken) const {
  Findings others = findings_;
  std::erase(others, finding);
  const auto known = histories_.find(subject_of(finding));
  const std::size_t first = known != histories_.end() && known->second.good_checks > 0 ? known->second.partner : turn_;
  std::optional<Leg> best;
  double best_speed = -1;
  for (std::size_t step = 0; step < terrain_.stations.size() && best_speed < 1; ++step) {
    const auto partner = static_cast<std::uint32_t>((first + step) % terrain_.stations.size());
    const Leg leg{finding.from.value_or(partner), finding.to.value_or(partner), finding.rail};
    const bool is_free = std::ranges::none_of(taken, [&](const Leg& other) {
      return other.rail == leg.rail &&
             (other.from == leg.from || other.from == leg.to || other.to == leg.from || other.to == leg.to);
    });
    if (!is_free || terrain_.expected_speed(leg) == 0) continue;
    const double speed =
        finding.is_path() ? 1
                          : std::min(speed_between(others, leg.from, leg.to, leg.rail), terrain_.expected_speed(leg));
    if (speed > best_speed) best = leg;
    best_speed = std::max(best_speed, speed);
  }
  return best;
}

// Well above what a brief reading of the link as it was could give, and well below a sound link's.
double Probation::rate_to_pass(const Finding& finding, const Leg& leg) const {
  const double speed = std::min(std::max(2.5 * finding.speed, 0.3), (finding.speed + 1) / 2);
  return finding.speed == 0 ? 1 : speed * sound_rate_ * terrain_.expected_speed(leg);
}

Probation::Check Probation::plan_check(Instant now) {
  Check check;
  under_check_.clear();
  ++turn_;
  for (std::size_t step = 0; step < findings_.size(); ++step) {
    const Finding& finding = findings_[(turn_ + step) % findings_.size()];
    const std::optional<Leg> leg = leg_for(finding, check.legs);
    if (!leg) continue;
    check.legs.push_back(*leg);
    check.sought_rate = std::max(check.sought_rate, rate_to_pass(finding, *leg));
    if (finding.speed > 0) check.spared_rails &= ~(1U << finding.rail);
    check.needs_pause |= finding.speed > 0;
    under_check_[*leg] = finding;
  }
  period_ = std::clamp(2 * period_, kFirstPeriod, kLongestPeriod);
  next_check_ = now + period_;
  return check;
}

std::string Probation::judge(const Reading& reading, Instant now) {
  const auto checked = under_check_.find(reading.leg);
  if (checked == under_check_.end()) return {};
  const Finding& finding = checked->second;
  History& history = histories_[subject_of(finding)];
  const bool is_better = reading.rate >= rate_to_pass(finding, reading.leg);
  history.doubts = is_better || reading.is_network_bound ? 0 : history.doubts + 1;
  if (is_better || history.doubts >= kMostDoubts) {
    ++history.good_checks;
    next_check_ = std::min(next_check_, now + kFirstPeriod);
    history.partner = finding.from ? reading.leg.to : reading.leg.from;
    if (is_held(finding)) return {};
  } else {
    // A spell shows that the gravest fault is over. A mild one beside it, which noise may feign, must not end the
    // spell.
    const auto gravest = std::ranges::find(findings_, subject_of(finding), subject_of);
    const double least = rate_to_pass(gravest != findings_.end() ? *gravest : finding, reading.leg);
    if (reading.is_network_bound && reading.rate < least) history.good_checks = 0;
    if (reading.rate > 0 || finding.speed == 0) return {};
  }
  history.doubts = 0;
  return fmt::format("a check of {} gave {:.3g} MB/s", terrain_.describe(reading.leg), reading.rate / 1e6);
}

}  // namespace shunt::adapt
