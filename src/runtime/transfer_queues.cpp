#include "runtime/transfer_queues.hpp"

#include "base/fail.hpp"
#include "exec/call.hpp"

namespace shunt::runtime {

void TransferQueues::Queue::complete_first() {
  running.reset();
  idle.reset();
  waiting.front().ticket->complete_one();
  waiting.pop_front();
}

void TransferQueues::add(Work work) {
  const auto rank = static_cast<std::uint32_t>(work.operation->peer);
  Peer& peer = peers_[rank];
  if (rank != rank_ && !peer.link) peer.link.emplace(network_, rank, transport::Purpose::transfers);
  if (peer.empty()) busy_.push_back(&peer);
  Queue& queue = work.operation->collective == Collective::send ? peer.sends : peer.receives;
  queue.waiting.push_back(std::move(work));
}

bool TransferQueues::progress() {
  bool moved = false;
  for (Peer* peer : busy_) {
    if (peer->link) {
      moved |= progress(peer->sends, *peer->link);
      moved |= progress(peer->receives, *peer->link);
    } else {
      moved |= progress_own(*peer);
    }
  }
  if (moved) std::erase_if(busy_, [](const Peer* peer) { return peer->empty(); });
  return moved;
}

bool TransferQueues::progress(Queue& queue, link::Link& link) const {
  if (queue.waiting.empty()) return false;
  if (!queue.running) queue.running.emplace(*queue.waiting.front().operation, rank_);
  if (!queue.running->progress(link)) return false;
  queue.idle.reset();
  if (queue.running->done()) queue.complete_first();
  return true;
}

bool TransferQueues::progress_own(Peer& self) const {
  if (self.sends.waiting.empty() || self.receives.waiting.empty()) return false;
  exec::Transfer::copy(*self.sends.waiting.front().operation, *self.receives.waiting.front().operation, rank_);
  self.sends.complete_first();
  self.receives.complete_first();
  return true;
}

void TransferQueues::watch(Instant now) {
  for (Peer* peer : busy_) {
    for (Queue* queue : {&peer->sends, &peer->receives}) {
      if (queue->waiting.empty()) continue;
      const Operation& operation = *queue->waiting.front().operation;
      const Duration idle = queue->idle.read(now);
      if (health_.troubled()) health_.check_transfer(operation.peer, idle, peer->link && peer->link->ready());
      if (idle < timeout_) continue;
      fail(ErrorCode::timed_out,
           "rank {}'s {} of {} x {} made no progress for {:g} s (SHUNT_TIMEOUT): it waits for rank {}", rank_,
           name_of(operation.collective), operation.count, name_of(operation.type), to_seconds(timeout_),
           operation.peer);
    }
  }
}

void TransferQueues::fail_all(const Error& error) {
  for (Peer* peer : busy_) {
    for (Queue* queue : {&peer->sends, &peer->receives}) {
      for (const Work& work : queue->waiting) work.ticket->fail(error);
      queue->running.reset();
      queue->waiting.clear();
    }
  }
  busy_.clear();
}

std::size_t TransferQueues::drain() {
  std::size_t bytes = 0;
  for (auto& [rank, peer] : peers_) bytes += peer.link ? peer.link->drain() : 0;
  return bytes;
}

}  // namespace shunt::runtime
