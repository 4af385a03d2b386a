#include "control/meeting_server.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <thread>

#include "base/fail.hpp"
#include "base/interfaces.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"
#include "control/message_stream.hpp"
#include "control/problem.hpp"
#include "transport/listener.hpp"
#include "transport/stream_connection.hpp"
#include "transport/switchboard.hpp"
#include "wire/slice.hpp"

namespace shunt::control {
namespace {

/// One attempt of the ranks to meet.
class Meeting {
 public:
  void join(const pb::Join& join) {
    ++arrivals_;
    size_ = std::max(size_, join.size());
    meets_again_ |= join.meets_again();
    deadline_ = std::min(deadline_, Clock::now() + std::chrono::milliseconds(join.timeout_ms()));
    try {
      check(join);
      joins_.emplace(join.rank(), join);
      if (joins_.size() == size_ && !answer_) answer_ = roster();
    } catch (const Error& error) {
      refuse(error);
    }
  }

  void refuse(const Error& error) {
    if (answer_) return;
    pb::Roster roster;
    *roster.mutable_problem() = to_problem(error);
    answer_ = roster.SerializeAsString();
  }

  void check_deadline() {
    if (answer_ || Clock::now() < deadline_) return;
    std::vector<int> missing;
    for (std::uint32_t rank = 0; rank < size_; ++rank) {
      if (!joins_.contains(rank)) missing.push_back(static_cast<int>(rank));
    }
    refuse({ErrorCode::timed_out,
            fmt::format("{} of {} did not join within SHUNT_TIMEOUT", describe_ranks(missing), size_)});
  }

  /// The Roster for every rank that has joined or will. A failed meeting stays open to tell the latecomers why.
  [[nodiscard]] const std::optional<std::string>& answer() const { return answer_; }
  [[nodiscard]] bool over() const { return answer_ && (arrivals_ >= size_ || Clock::now() >= deadline_); }
  [[nodiscard]] bool meets_again() const { return meets_again_; }
  [[nodiscard]] Instant deadline() const { return deadline_; }

 private:
  void check(const pb::Join& join) const {
    const std::uint32_t rank = join.rank();
    if (join.protocol() != wire::kProtocolVersion) {
      fail(ErrorCode::invalid_usage, "rank {} runs another version of Shunt than the process that made the id", rank);
    }
    if (join.has_problem()) fail(to_error(join.problem()).code(), "rank {}: {}", rank, join.problem().text());
    if (joins_.contains(rank)) fail(ErrorCode::invalid_usage, "two callers joined as rank {}", rank);
    if (joins_.empty()) return;
    const pb::Join& other = joins_.begin()->second;
    if (join.size() != other.size()) {
      fail(ErrorCode::invalid_usage, "rank {} expects {} ranks, but rank {} expects {}", rank, join.size(),
           other.rank(), other.size());
    }
    for (int index = 0; index < std::min(join.terms_size(), other.terms_size()); ++index) {
      if (join.terms(index).value() == other.terms(index).value()) continue;
      fail(ErrorCode::invalid_usage, "{} must be the same on all ranks, but rank {} has '{}' and rank {} has '{}'",
           join.terms(index).name(), rank, join.terms(index).value(), other.rank(), other.terms(index).value());
    }
  }

  /// The job gets a token of its own, since a launcher's may be guessable or serve several communicators.
  [[nodiscard]] std::string roster() const {
    pb::Roster roster;
    transport::Token token;
    fill_random(token);
    roster.set_token(token.data(), token.size());
    for (const auto& [rank, join] : joins_) *roster.add_members() = join.member();
    return roster.SerializeAsString();
  }

  std::map<std::uint32_t, pb::Join> joins_;
  std::uint32_t size_ = 0;
  std::uint32_t arrivals_ = 0;
  bool meets_again_ = false;
  Instant deadline_ = Instant::max();
  std::optional<std::string> answer_;
};

class Server {
 public:
  Server(transport::Listener listener, const transport::Token& token) : listener_(std::move(listener)), token_(token) {}

  void run() {
    while (open_ || !guests_.empty()) {
      wait();
      admit();
      guests_.remove_if([&](Guest& guest) { return !hear(guest); });
      meeting_.check_deadline();
      answer();
    }
  }

 private:
  struct Guest {
    MessageStream stream;
    std::optional<std::uint32_t> rank;
    bool answered = false;
  };

  void wait() {
    std::vector<pollfd> interests;
    listener_.add_interests(interests);
    for (Guest& guest : guests_) guest.stream.add_interests(interests);
    poll_until(interests, meeting_.deadline());
  }

  void admit() {
    try {
      for (auto& [line, greeted] : listener_.accept(token_, 0)) {
        guests_.push_back(
            {MessageStream(transport::make_stream_connection(std::move(greeted.socket), transport::kControlFrame))});
      }
    } catch (const Error& error) {
      meeting_.refuse(error);
      close();
    }
  }

  /// False once the guest has hung up, which it does when it has its answer.
  bool hear(Guest& guest) {
    pb::Join join;
    const std::optional<std::string> message = guest.stream.receive();
    if (message && !guest.rank && join.ParseFromString(*message)) {
      guest.rank = join.rank();
      meeting_.join(join);
    }
    if (!guest.stream.ended()) return true;
    if (guest.rank && !guest.answered) {
      meeting_.refuse({ErrorCode::remote, fmt::format("rank {} died while the ranks were meeting", *guest.rank)});
    }
    return false;
  }

  void answer() {
    if (!meeting_.answer()) return;
    for (Guest& guest : guests_) {
      if (guest.rank && !std::exchange(guest.answered, true)) guest.stream.send(*meeting_.answer());
    }
    if (!meeting_.over()) return;
    if (!meeting_.meets_again()) close();
    meeting_ = {};
  }

  void close() {
    open_ = false;
    listener_ = {};
    guests_.remove_if([](const Guest& guest) { return !guest.rank; });
  }

  transport::Listener listener_;
  transport::Token token_;
  bool open_ = true;
  std::list<Guest> guests_;
  Meeting meeting_;
};

}  // namespace

std::vector<Address> open_venue_at(const std::vector<Address>& addresses, const transport::Token& token) {
  transport::Listener listener;
  std::vector<Address> listening = listener.listen_on_any(addresses, Venue::kMaxAddresses);
  start_thread("shunt-meeting", [server = std::make_shared<Server>(std::move(listener), token)] {
    try {
      server->run();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the ranks report the closed connection.
    }
  }).detach();
  return listening;
}

Venue open_venue(const Settings& settings) {
  Venue venue;
  fill_random(venue.token);
  for (const Interface& interface : meeting_interfaces(settings)) venue.addresses.push_back(interface.address);
  venue.addresses = open_venue_at(venue.addresses, venue.token);
  return venue;
}

}  // namespace shunt::control
