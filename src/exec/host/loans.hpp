#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "exec/borrowing_trials.hpp"
#include "exec/lane_run.hpp"

namespace shunt::exec {

/// Moves a large call's first messages with one copy, where slots take two. It runs before the call's lane.
///
/// The sender offers a piece's address. The receiver may read it from the sender's memory, and answers whether it has.
/// The lane moves all that was not taken, so a read that the system refuses is no error. It also sends each message's
/// first slice, if only an empty one. So a borrower finishes only if the lender was still in the call after the read.
class Loans {
 public:
  Loans();

  /// Whether the ranks make offers in a call with one lane. All give the same answer.
  static bool suit(const Job& job, const Call& call);

  /// `run` has started on that lane, and must not move until this is done.
  void start(CallState& state, const Call& call, LaneRun& run);
  /// True if anything happened.
  bool progress();
  [[nodiscard]] bool done() const { return sent_ == message_count() && received_ == message_count(); }
  void add_awaited(std::vector<transport::Line>& lines) const;
  /// For when the lane is done too.
  void finish();

 private:
  struct Offer {
    std::uint64_t address;  ///< 0 if the sender does not lend.
    std::uint64_t seal_address;
    std::uint64_t seal;
  };

  /// The collective, whether it is in place, and the logarithm of its size.
  using Kind = std::tuple<Collective, bool, int>;

  struct Loan {
    const wire::Instruction* instruction;
    link::Multiplexer* multiplexer;
    bool is_taken = false;
  };

  /// Each way, all offers come before any answer.
  [[nodiscard]] std::size_t message_count() const { return outgoing_.size() + incoming_.size(); }
  void find_loans(const BoundProgram& bound, const wire::Range& list, std::vector<Loan>& loans) const;
  [[nodiscard]] Offer make_offer(const Loan& loan) const;
  void begin_trial();
  bool borrow(const Loan& loan, const Offer& offer);
  bool send_next();
  bool receive_next();
  template <typename Payload>
  bool send(const Loan& loan, const Payload& payload);
  template <typename Payload>
  bool receive(const Loan& loan, Payload& payload);

  /// Random. A borrower reads it with the piece, since a sandbox may name another process than the peer.
  const std::uint64_t seal_;
  bool was_refused_ = false;  ///< By the system, which is then not asked again.
  std::map<Kind, BorrowingTrials> all_trials_;

  CallState* state_ = nullptr;
  LaneRun* run_ = nullptr;
  BorrowingTrials* trials_ = nullptr;  ///< Null until the running call has had a choice.
  std::uint64_t bytes_ = 0;
  Instant first_offer_;
  Instant answers_due_;  ///< The peers' reads take about as long as this rank's.
  std::vector<Loan> outgoing_;
  std::vector<Loan> incoming_;
  std::size_t sent_ = 0;
  std::size_t received_ = 0;
};

}  // namespace shunt::exec
