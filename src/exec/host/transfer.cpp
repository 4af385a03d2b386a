#include "exec/transfer.hpp"

#include <algorithm>

#include "exec/call.hpp"
#include "exec/slices.hpp"

namespace shunt::exec {
namespace {

constexpr int kLane = 0;

void require_match(const wire::Signature& sent, std::uint32_t sender, const Operation& receive, std::uint32_t rank) {
  if (sent == signature_of(receive)) return;
  fail(ErrorCode::invalid_usage, "rank {} called {} for rank {}, which expects {} x {}", sender, describe(sent), rank,
       receive.count, name_of(receive.type));
}

}  // namespace

bool Transfer::progress(link::Link& link) {
  const bool sending = operation_->collective == Collective::send;
  bool moved = false;
  if (slices_ == 0 || bytes_left() > 0) {
    link::Multiplexer& multiplexer = link.on_rail(slices_);
    moved = sending ? send_slice(multiplexer) : receive_slice(multiplexer);
    if (moved) ++slices_;
  }
  // The receiver reads the rails in turn, so it may be waiting for the rest of a slice on any of them.
  bool flushed = true;
  for (link::Multiplexer& multiplexer : link.multiplexers()) flushed &= !sending || multiplexer.flush();
  done_ = flushed && slices_ > 0 && bytes_left() == 0;
  return moved || done_;
}

bool Transfer::send_slice(link::Multiplexer& multiplexer) {
  const std::span<std::byte> room = multiplexer.reserve(kLane);
  if (room.empty()) return false;
  const std::span<std::byte> payload = write_header(room, {.signature = signature_of(*operation_)}, nullptr);
  const std::size_t size = std::min(bytes_left(), payload.size());
  if (size > 0) multiplexer.write(payload.data(), static_cast<const std::byte*>(operation_->input) + bytes_done_, size);
  multiplexer.commit(kLane, wire::payload_offset(0) + size);
  bytes_done_ += size;
  return true;
}

bool Transfer::receive_slice(link::Multiplexer& multiplexer) {
  const std::span<const std::byte> slice = multiplexer.peek(kLane);
  if (slice.empty()) return false;
  const wire::SliceHeader header = read_header(slice);
  require_match(header.signature, multiplexer.line().peer, *operation_, rank_);
  const std::span<const std::byte> payload = slice.subspan(payload_start(header));
  if (payload.size() > bytes_left()) fail(ErrorCode::internal, "rank {} sent too much", multiplexer.line().peer);
  if (!payload.empty()) {
    std::memcpy(static_cast<std::byte*>(operation_->output) + bytes_done_, payload.data(), payload.size());
  }
  bytes_done_ += payload.size();
  multiplexer.release(kLane);
  return true;
}

std::optional<Operation> Transfer::next_on(link::Link& link) {
  const std::span<const std::byte> slice = link.on_rail(0).peek(kLane);
  if (slice.empty()) return std::nullopt;
  const wire::Signature signature = read_header(slice).signature;
  if (DataType{signature.type} > DataType::float8_e5m2) fail(ErrorCode::internal, "a send is of no type");
  return send(nullptr, signature.count, DataType{signature.type}, 0, signature.root);
}

void Transfer::copy(const Operation& send, std::uint32_t sender, const Operation& receive, std::uint32_t rank) {
  require_match(signature_of(send), sender, receive, rank);
  if (send.count > 0) std::memmove(receive.output, send.input, send.count * size_of(send.type));
}

}  // namespace shunt::exec
