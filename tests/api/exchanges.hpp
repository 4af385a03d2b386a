// Checked buffers for uneven all-to-alls, sends and receives.
#pragma once

#include <deque>

#include "api/trial.hpp"

namespace shunt::testing {

inline constexpr DataType kExchangedType = DataType::bfloat16;
inline constexpr std::size_t kExchangedSize = size_of(kExchangedType);

inline Bytes message(int from, int to, std::size_t count, int round) {
  return noise(count * kExchangedSize, (round * 8 + from) * 8 + to);
}

/// Some blocks are empty, rank 1 sends nothing in the first round, and a few blocks take many slices.
inline std::size_t uneven_count(int from, int to, int round) {
  constexpr std::array<std::size_t, 7> kCounts{5, 0, 1, 1000, 0, 77, 200'001};
  return from == 1 && round == 0 ? 0 : kCounts.at((3 * from + 2 * to + round) % kCounts.size());
}

/// Blocks in the reverse order of the ranks, with gaps between them.
inline std::vector<Extent> scattered_blocks(int ranks, const std::function<std::size_t(int)>& count_of) {
  std::vector<Extent> blocks(ranks);
  std::size_t end = 0;
  for (int peer = ranks - 1; peer >= 0; --peer) {
    blocks[peer] = {end + peer % 3, count_of(peer)};
    end = blocks[peer].offset + blocks[peer].count;
  }
  return blocks;
}

class UnevenTrial {
 public:
  UnevenTrial(const Communicator& communicator, int round, bool in_place) : round_(round) {
    const int rank = communicator.rank();
    const auto sent = scattered_blocks(communicator.size(), [&](int peer) { return uneven_count(rank, peer, round); });
    const auto received =
        scattered_blocks(communicator.size(), [&](int peer) { return uneven_count(peer, rank, round); });
    const std::size_t size =
        kExchangedSize * std::max(sent[0].offset + sent[0].count, received[0].offset + received[0].count);
    input_ = GuardedBuffer(size, round);
    separate_ = GuardedBuffer(in_place ? 0 : size, 3);
    GuardedBuffer& output = in_place ? input_ : separate_;
    for (int peer = 0; peer < communicator.size(); ++peer) {
      input_.fill(sent[peer].offset * kExchangedSize, message(rank, peer, sent[peer].count, round));
    }
    for (int peer = 0; peer < communicator.size(); ++peer) {
      output.expect(received[peer].offset * kExchangedSize, message(peer, rank, received[peer].count, round));
    }
    operation_ = all_to_all_v(input_.at(0), sent, output.at(0), received, kExchangedType);
  }

  [[nodiscard]] const Operation& operation() const { return operation_; }
  std::array<GuardedBuffer*, 2> buffers() { return {&input_, &separate_}; }

  void verify() const {
    ASSERT_TRUE(input_.verify()) << "round " << round_;
    ASSERT_TRUE(separate_.verify()) << "round " << round_;
  }

 private:
  int round_;
  GuardedBuffer input_;
  GuardedBuffer separate_;
  Operation operation_;
};

/// Makes sends and receives, and keeps their buffers for a check at the end.
class Mailbox {
 public:
  explicit Mailbox(const Communicator& communicator) : rank_(communicator.rank()) {}

  Operation send_to(int peer, std::size_t count, int round = 0) {
    GuardedBuffer& buffer = buffers_.emplace_back(count * kExchangedSize, 1);
    buffer.fill(0, message(rank_, peer, count, round));
    return send(buffer.at(0), count, kExchangedType, peer);
  }

  Operation receive_from(int peer, std::size_t count, int round = 0) {
    GuardedBuffer& buffer = buffers_.emplace_back(count * kExchangedSize, 5);
    buffer.expect(0, message(peer, rank_, count, round));
    return receive(buffer.at(0), count, kExchangedType, peer);
  }

  GuardedBuffer& latest() { return buffers_.back(); }

  void verify() const {
    for (const GuardedBuffer& buffer : buffers_) ASSERT_TRUE(buffer.verify());
  }

 private:
  int rank_;
  std::deque<GuardedBuffer> buffers_;
};

}  // namespace shunt::testing
