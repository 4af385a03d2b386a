#include "exec/parcel_stream.hpp"

#include <algorithm>
#include <cstring>

#include "exec/expert_call.hpp"
#include "exec/slices.hpp"
#include "wire/routing.hpp"

namespace shunt::exec {
namespace {

/// Starts a slice's payload.
struct Lead {
  std::uint32_t next_rail;
  std::uint32_t dispatch;
};

/// Precedes the next bytes of a parcel.
struct Segment {
  std::uint32_t parcel;
  std::uint32_t size;
  std::uint64_t total;
};

/// A segment that the slice cuts short ends on a multiple of this, and so between elements.
constexpr std::size_t kWidestElement = 8;

[[noreturn]] void fail_as_malformed(std::uint32_t peer) {
  fail(ErrorCode::internal, "rank {} sent tokens that do not fit the call", peer);
}

template <typename Record>
Record read_record(std::span<const std::byte> slice, std::size_t offset, std::uint32_t peer) {
  Record record{};
  if (slice.size() - offset < sizeof record) fail_as_malformed(peer);
  std::memcpy(&record, &slice[offset], sizeof record);
  return record;
}

}  // namespace

bool OutgoingStream::done() const {
  return slices_ > 0 && manifests_sent_ == manifests_ &&
         std::ranges::all_of(parcels_, [](const Parcel* parcel) { return parcel->left() == 0; });
}

std::size_t OutgoingStream::size() const {
  std::size_t bytes = 0;
  for (const Parcel* parcel : parcels_) bytes += parcel->size();
  return bytes;
}

// Rails get their shares in slices, so there a slice waits until it can be full.
bool OutgoingStream::has_a_slice() {
  if (slices_ == 0 || manifests_sent_ < manifests_) return true;
  std::size_t ready = 0;
  std::size_t left = 0;
  for (Parcel* parcel : parcels_) {
    ready += parcel->ready();
    left += parcel->left();
  }
  return ready > 0 && (rails_.size() == 1 || ready == left || ready >= wire::kNetworkSlice);
}

bool OutgoingStream::progress(std::vector<float>& scratch) {
  if (!has_a_slice()) return false;
  link::Multiplexer& multiplexer = *rails_[rail_];
  if (!multiplexer.has_under_way_less_than(window_)) return false;
  const std::span<std::byte> room = multiplexer.reserve(static_cast<int>(rail_));
  if (room.empty()) return false;
  std::span<std::byte> payload = write_header(room, state_->header, slices_ == 0 ? &state_->context : nullptr);
  if (slices_ == 0 && rails_.size() > 1) payload = payload.first(wire::kOpeningBytes);
  const std::uint32_t turn = slices_++ + state_->job.rank + line().peer;
  const Lead lead{wire::pick_rail(shares_, rails_.size(), turn), static_cast<std::uint32_t>(dispatch_)};
  std::memcpy(payload.data(), &lead, sizeof lead);
  payload = payload.subspan(sizeof lead);
  multiplexer.commit(static_cast<int>(rail_), payload.data() - room.data() + fill(payload, scratch));
  state_->flush(multiplexer);
  rail_ = lead.next_rail;
  return true;
}

// The other parcels take turns at coming first, since each feeds another peer.
std::size_t OutgoingStream::fill(std::span<std::byte> payload, std::vector<float>& scratch) {
  std::size_t filled = 0;
  for (std::size_t place = manifests_sent_; place < parcels_.size(); ++place) {
    if (payload.size() - filled < sizeof(Segment) + kWidestElement) break;
    const bool is_manifest = place < manifests_;
    const std::size_t index = is_manifest ? place : manifests_ + (place + slices_) % (parcels_.size() - manifests_);
    Parcel& parcel = *parcels_[index];
    const std::size_t room = (payload.size() - filled - sizeof(Segment)) / kWidestElement * kWidestElement;
    const std::size_t size = std::min(parcel.ready(), room);
    if (size == 0 && !is_manifest) continue;
    const Segment segment{static_cast<std::uint32_t>(index), static_cast<std::uint32_t>(size), parcel.size()};
    std::memcpy(&payload[filled], &segment, sizeof segment);
    parcel.take(&payload[filled + sizeof segment], size, scratch);
    filled += sizeof segment + size;
    if (is_manifest && parcel.left() == 0) ++manifests_sent_;
  }
  return filled;
}

bool IncomingStream::done() const {
  return is_open_ && offset_ == 0 && std::ranges::all_of(piles_, &Pile::is_complete);
}

// A pile that is not placed may turn out empty, and the next slice would then be another call's.
bool IncomingStream::progress() {
  if (is_open_ && offset_ == 0 && std::ranges::none_of(piles_, &Pile::is_awaited)) return false;
  link::Multiplexer& multiplexer = *rails_[rail_];
  const std::span<const std::byte> slice = multiplexer.peek(static_cast<int>(rail_));
  if (slice.empty()) return false;
  const std::size_t before = offset_;
  if (offset_ == 0) open(slice);
  if (!consume(slice)) return offset_ != before;
  multiplexer.release(static_cast<int>(rail_));
  offset_ = 0;
  rail_ = next_rail_;
  return true;
}

void IncomingStream::open(std::span<const std::byte> slice) {
  const std::uint32_t peer = line().peer;
  offset_ = state_->open(slice, state_->header.signature, peer, !is_open_);
  const auto lead = read_record<Lead>(slice, offset_, peer);
  if (lead.dispatch != static_cast<std::uint32_t>(dispatch_))
    fail_as_other_routings(state_->number, state_->job.rank, peer);
  if (lead.next_rail >= rails_.size()) fail_as_malformed(peer);
  offset_ += sizeof lead;
  next_rail_ = lead.next_rail;
  is_open_ = true;
}

/// True if it came to the slice's end.
bool IncomingStream::consume(std::span<const std::byte> slice) {
  const std::uint32_t peer = line().peer;
  while (offset_ < slice.size()) {
    const auto segment = read_record<Segment>(slice, offset_, peer);
    if (segment.parcel >= piles_.size()) fail_as_malformed(peer);
    Pile& pile = *piles_[segment.parcel];
    if (pile.state == Pile::State::unplaced) return false;
    if (pile.state == Pile::State::unannounced && segment.total <= pile.size)
      pile = Pile::empty(pile.bytes, segment.total);
    offset_ += sizeof segment;
    if (segment.total != pile.size || segment.size > std::min(pile.size - pile.filled, slice.size() - offset_))
      fail_as_malformed(peer);
    if (segment.size > 0) std::memcpy(pile.bytes + pile.filled, &slice[offset_], segment.size);
    pile.filled += segment.size;
    offset_ += segment.size;
  }
  return true;
}

}  // namespace shunt::exec
