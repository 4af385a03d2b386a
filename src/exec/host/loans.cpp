#include "exec/loans.hpp"

#include <bit>

#include "base/hash.hpp"
#include "base/other_process.hpp"

namespace shunt::exec {
namespace {

/// Below this, a system call and the exchange of offers cost more than a copy. Routines, which know no offers, are
/// smaller.
constexpr std::size_t kLeastLent = wire::kTimedBytes / 2;
/// A read cannot be interrupted, and shows the lender no progress.
constexpr std::size_t kMostLent = std::size_t{64} << 20;

std::uint64_t random_seal() {
  std::uint64_t seal = 0;
  fill_random(std::as_writable_bytes(std::span(&seal, 1)));
  return seal;
}

bool overwrites_input(const CallState& state) {
  return state.operation->collective == Collective::all_to_all && state.input == state.operation->output;
}

}  // namespace

Loans::Loans() : seal_(random_seal()) {}

// A reduction reads its slots just once, so it has no copy to save.
bool Loans::suit(const Job& job, const Call& call) {
  using enum Collective;
  const Collective collective = call.operation->collective;
  return job.has_one_host && call.bytes >= wire::kTimedBytes &&
         (collective == all_gather || collective == all_to_all || collective == broadcast);
}

void Loans::start(CallState& state, const Call& call, LaneRun& run) {
  state_ = &state;
  run_ = &run;
  bytes_ = call.bytes;
  const wire::Lane& lane = call.program->program.lanes[run.queue()];
  find_loans(*call.program, lane.sends, outgoing_);
  find_loans(*call.program, lane.receives, incoming_);
  sent_ = received_ = 0;
}

// Both ends of a message must agree on this, so it looks only at what they share.
void Loans::find_loans(const BoundProgram& bound, const wire::Range& list, std::vector<Loan>& loans) const {
  loans.clear();
  bool opens_message = true;
  for (const wire::Instruction& instruction : bound.list(list)) {
    if (instruction.step > 0) return;
    const bool is_alone = std::exchange(opens_message, instruction.ends_message != 0) && instruction.ends_message != 0;
    const std::size_t size = run_->layout().whole_size(instruction.piece);
    if (is_alone && instruction.route != wire::kNone && size >= kLeastLent && size <= kMostLent)
      loans.push_back({&instruction, bound.routes[instruction.route]});
  }
}

// A root that fills its own output too is quicker if it does so beside its sends, and not after its peers' reads.
Loans::Offer Loans::make_offer(const Loan& loan) const {
  const Operation& operation = *state_->operation;
  const bool has_own_copy = operation.collective == Collective::broadcast && operation.input != operation.output;
  if (loan.instruction->source != wire::kInput || overwrites_input(*state_) || has_own_copy) return {};
  const std::byte* piece = run_->layout().source(wire::kInput, loan.instruction->piece, 0);
  return {reinterpret_cast<std::uintptr_t>(piece), reinterpret_cast<std::uintptr_t>(&seal_), seal_};
}

void Loans::begin_trial() {
  const Operation& operation = *state_->operation;
  const Kind kind{operation.collective, is_in_place(operation, bytes_), std::bit_width(bytes_)};
  trials_ = &all_trials_.try_emplace(kind, bytes_).first->second;
  first_offer_ = Clock::now();
}

bool Loans::borrow(const Loan& loan, const Offer& offer) {
  const wire::Instruction& instruction = *loan.instruction;
  const bool is_free = instruction.target == wire::kOutput && instruction.after == wire::kNone;
  if (offer.address == 0 || !is_free || overwrites_input(*state_) || was_refused_) return false;
  if (trials_ == nullptr) begin_trial();
  if (!trials_->should_borrow()) return false;
  const LaneLayout& layout = run_->layout();
  const std::span piece(layout.target(wire::kOutput, instruction.piece, 0), layout.whole_size(instruction.piece));
  std::uint64_t seal = ~offer.seal;
  was_refused_ = !read_process(loan.multiplexer->peer_process(), {piece, offer.address},
                               {std::as_writable_bytes(std::span(&seal, 1)), offer.seal_address}) ||
                 seal != offer.seal;
  return !was_refused_;
}

template <typename Payload>
bool Loans::send(const Loan& loan, const Payload& payload) {
  const std::span<std::byte> room = loan.multiplexer->reserve(run_->queue());
  if (room.empty()) return false;
  std::byte* start = write_header(room, state_->header, nullptr).data();
  std::memcpy(start, &payload, sizeof payload);
  loan.multiplexer->commit(run_->queue(), start - room.data() + sizeof payload);
  state_->flush(*loan.multiplexer);
  return true;
}

template <typename Payload>
bool Loans::receive(const Loan& loan, Payload& payload) {
  const std::span<const std::byte> slice = loan.multiplexer->peek(run_->queue());
  if (slice.empty()) return false;
  const std::uint32_t peer = loan.multiplexer->line().peer;
  const std::size_t start = state_->open(slice, state_->header.signature, peer, false);
  if (slice.size() - start != sizeof payload) fail(ErrorCode::internal, "rank {} sent no offer or answer", peer);
  std::memcpy(&payload, &slice[start], sizeof payload);
  loan.multiplexer->release(run_->queue());
  return true;
}

bool Loans::send_next() {
  if (sent_ < outgoing_.size()) return send(outgoing_[sent_], make_offer(outgoing_[sent_]));
  const std::size_t answered = sent_ - outgoing_.size();
  if (answered == std::min(received_, incoming_.size())) return false;
  return send(incoming_[answered], static_cast<std::uint8_t>(incoming_[answered].is_taken));
}

bool Loans::receive_next() {
  if (received_ == message_count()) return false;
  if (received_ < incoming_.size()) {
    Loan& loan = incoming_[received_];
    Offer offer{};
    if (!receive(loan, offer)) return false;
    loan.is_taken = borrow(loan, offer);
    if (!loan.is_taken) return true;
    run_->skip(*loan.instruction);
    answers_due_ = first_offer_ + 2 * (Clock::now() - first_offer_);
    return true;
  }
  const Loan& loan = outgoing_[received_ - incoming_.size()];
  std::uint8_t is_taken = 0;
  if (!receive(loan, is_taken)) {
    if (Clock::now() < answers_due_) loan.multiplexer->expect_soon();
    return false;
  }
  if (is_taken != 0) {
    run_->skip(*loan.instruction);
    loan.multiplexer->count_lent(run_->layout().whole_size(loan.instruction->piece));
  }
  return true;
}

bool Loans::progress() {
  const std::size_t before = sent_ + received_;
  while (send_next()) ++sent_;
  if (receive_next()) ++received_;
  return sent_ + received_ != before;
}

void Loans::add_awaited(std::vector<transport::Line>& lines) const {
  if (sent_ < outgoing_.size()) lines.push_back(outgoing_[sent_].multiplexer->line());
  if (received_ == message_count()) return;
  const Loan& next = received_ < incoming_.size() ? incoming_[received_] : outgoing_[received_ - incoming_.size()];
  lines.push_back(next.multiplexer->line());
}

void Loans::finish() {
  if (trials_ == nullptr) return;
  std::exchange(trials_, nullptr)->record(to_seconds(Clock::now() - first_offer_) / static_cast<double>(bytes_));
}

}  // namespace shunt::exec
