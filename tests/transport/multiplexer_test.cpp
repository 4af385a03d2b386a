#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "link/link.hpp"
#include "support/seed.hpp"
#include "support/switchboards.hpp"

namespace shunt::testing {
namespace {

using link::Multiplexer;

/// Numbers the slices of each lane, and expects them in that order.
class End {
 public:
  End(Switchboards& boards, std::uint32_t rank)
      : link_({boards[rank], poller_, keeper_, guidance_, traffic_, 1, std::chrono::seconds(10)}, 1 - rank,
              transport::Purpose::collectives) {}

  bool ready() {
    keeper_.tend(Clock::now());
    return link_.ready();
  }

  bool send(int lane) {
    keeper_.end_pass(true, {});
    const std::span<std::byte> room = link_.on_rail(0).reserve(lane);
    if (room.empty()) return false;
    const wire::SliceHeader header{.call = sent[lane]++, .plan = static_cast<std::uint64_t>(lane)};
    std::memcpy(room.data(), &header, sizeof header);
    link_.on_rail(0).commit(lane, sizeof header);
    return true;
  }

  bool receive(int lane) {
    keeper_.end_pass(true, {});
    const std::span<const std::byte> slice = link_.on_rail(0).peek(lane);
    if (slice.empty()) return false;
    wire::SliceHeader header{};
    std::memcpy(&header, slice.data(), sizeof header);
    EXPECT_EQ(header.call, received[lane]++);
    EXPECT_EQ(header.plan, lane);
    link_.on_rail(0).release(lane);
    return true;
  }

  std::array<std::uint32_t, wire::kQueues> sent{};
  std::array<std::uint32_t, wire::kQueues> received{};

 private:
  link::Poller poller_{link::Poller::Manner::sleep};
  link::Guidance guidance_;
  link::Keeper keeper_{poller_, guidance_, {[](const link::Complaint&) {}, [] {}, [](const link::Bundle::Cut&) {}}};
  link::Traffic traffic_;
  link::Link link_;
};

class Lanes : public ::testing::TestWithParam<Medium> {
 protected:
  Lanes() {
    boards_.serve_until([&] { return std::min({left_.ready(), right_.ready()}); });
  }

  Switchboards boards_{GetParam()};
  End left_{boards_, 0};
  End right_{boards_, 1};
};

INSTANTIATE_TEST_SUITE_P(, Lanes, ::testing::Values(Medium::shared_memory, Medium::tcp),
                         [](const auto& test) { return test.param == Medium::tcp ? "tcp" : "shared_memory"; });

TEST_P(Lanes, ALaneThatIsNotReadStopsAtItsWindowAndBlocksNoOther) {
  eventually([&] {
    left_.send(0);
    left_.send(1);
    right_.receive(1);
    return right_.received[1] == 1000;
  });
  EXPECT_EQ(left_.sent[0], Multiplexer::kWindow);
  eventually([&] {
    left_.send(0);
    right_.receive(1);
    right_.receive(0);
    return right_.received[0] == 1000;
  });
}

TEST_P(Lanes, KeepTheirOrderUnderAnyInterleaving) {
  std::mt19937_64 random(test_seed());
  for (int move = 0; move < 50000; ++move) {
    End& end = random() % 2 == 0 ? left_ : right_;
    const auto lane = static_cast<int>(random() % wire::kQueues);
    const bool sending = random() % 10 < (move / 5000 % 2 == 0 ? 7U : 3U);
    sending ? end.send(lane) : end.receive(lane);
  }
  eventually([&] {
    for (int lane = 0; lane < wire::kQueues; ++lane) {
      left_.receive(lane);
      right_.receive(lane);
    }
    return left_.received == right_.sent && right_.received == left_.sent;
  });
  EXPECT_GT(left_.received[0], Multiplexer::kWindow);
}

}  // namespace
}  // namespace shunt::testing
