// What a peer sends on a connection, from the bytes of a socket up to the header of a slice.
#include <sys/socket.h>

#include "base/socket.hpp"
#include "control/message_stream.hpp"
#include "exec/slices.hpp"
#include "fuzz/script.hpp"
#include "fuzz/target.hpp"
#include "link/bundle.hpp"
#include "link/gauge.hpp"
#include "link/multiplexer.hpp"
#include "lossless/slice_code.hpp"
#include "shunt/types.hpp"
#include "support/bfloat16_samples.hpp"
#include "support/scripted_connection.hpp"
#include "transport/ring_connection.hpp"
#include "transport/stream_connection.hpp"

namespace shunt::fuzz {
namespace {

using namespace std::chrono_literals;
using testing::FarEnd;
using testing::ScriptedConnection;
using transport::Direction;

/// Small, so that a short input can exceed it.
constexpr std::size_t kCapacity = 128;

void read_all_frames(transport::Connection& connection) {
  for (auto frame = connection.peek(); !frame.empty(); frame = connection.peek()) {
    require(text_of(frame).size() <= connection.capacity());
    connection.release();
  }
}

void send_frame(transport::Connection& connection, std::size_t size) {
  std::byte* room = connection.reserve();
  if (room == nullptr) return;
  size = std::clamp<std::size_t>(size, 1, connection.capacity());
  std::memset(room, 0, size);
  connection.commit(size);
}

/// Each step is one write to the socket.
void read_stream(std::string_view bytes) {
  std::array<int, 2> ends{-1, -1};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) == 0);
  Descriptor far(ends[0], "make a socket");
  const auto connection = transport::make_stream_connection({ends[1], "make a socket"}, kCapacity);
  for (const Step& step : read_script(bytes)) {
    send_some(far, std::as_bytes(std::span(step.bytes)));
    read_all_frames(*connection);
  }
  far = {};
  read_all_frames(*connection);
  require(connection->ended(Direction::receive).has_value());
}

Seeds stream_seeds() {
  const std::string frame = bytes_of(std::uint64_t{5}) + "hello";
  return {write_script({{0, frame + frame.substr(0, 3)}, {0, frame.substr(3)}}),
          write_script({{0, bytes_of(std::uint64_t{kCapacity}) + std::string(kCapacity, 'x') + frame}})};
}

/// Each step is a frame.
void read_message_frames(std::string_view bytes) {
  constexpr std::size_t kLimit = 3 * kCapacity;
  const auto far = std::make_shared<FarEnd>();
  control::MessageStream stream(std::make_unique<ScriptedConnection>(far, kCapacity), kLimit);
  for (const Step& step : read_script(bytes)) far->send(step.bytes);
  while (const std::optional<std::string> message = stream.receive()) {
    require(message->size() <= kLimit);
    const auto echo = std::make_shared<FarEnd>();
    control::MessageStream other(std::make_unique<ScriptedConnection>(echo, kCapacity), kLimit);
    other.send(*message);
    echo->sent = echo->received;
    require(other.receive() == message);
  }
}

Seeds message_frame_seeds() {
  const auto far = std::make_shared<FarEnd>();
  control::MessageStream stream(std::make_unique<ScriptedConnection>(far, kCapacity));
  for (const std::size_t size : {std::size_t{0}, std::size_t{5}, 2 * kCapacity + 9})
    stream.send(std::string(size, 'x'));
  std::vector<Step> steps;
  for (const std::vector<std::byte>& frame : far->received) steps.push_back({0, text_of(frame)});
  return {write_script(steps)};
}

/// Completes every put at once.
class ScriptedChannel final : public transport::Channel {
 public:
  explicit ScriptedChannel(std::vector<std::uint32_t>& notes) : notes_(notes) {}

  std::byte* outbox() override { return outbox_.data(); }
  std::byte* inbox() override { return inbox_.data(); }
  [[nodiscard]] std::string address() const override { return {}; }
  void connect(const std::string& /*address*/) override {}
  void put(std::size_t offset, std::size_t size, std::uint32_t /*note*/) override {
    require(offset + size <= outbox_.size() && ++puts_ <= kMostPuts);
  }
  std::size_t poll(std::vector<std::uint32_t>& notes) override {
    for (const std::uint32_t note : std::exchange(notes_, {})) notes.push_back(note);
    return std::exchange(puts_, 0);
  }
  [[nodiscard]] int descriptor() const override { return never_woken_.interest().fd; }
  void arm() override {}
  [[nodiscard]] const std::optional<std::string>& failure() const override { return failure_; }

 private:
  std::vector<std::uint32_t>& notes_;
  std::vector<std::byte> outbox_ = std::vector<std::byte>(transport::ring_size(kCapacity));
  std::vector<std::byte> inbox_ = outbox_;
  std::size_t puts_ = 0;
  Waker never_woken_;
  std::optional<std::string> failure_;
};

/// What the steps of the next two formats do. The two `arrive` steps differ in the way that they take.
enum Event : std::uint8_t { arrive, arrive_otherwise, produce, consume, hang_up, pass_time, kEvents };

/// A note arrives on the channel, and a frame on the tether.
void read_ring(std::string_view bytes) {
  std::vector<std::uint32_t> notes;
  const auto tether = std::make_shared<FarEnd>();
  const auto ring = transport::make_ring_connection(std::make_unique<ScriptedChannel>(notes),
                                                    std::make_unique<ScriptedConnection>(tether, 4096), kCapacity, {});
  for (const Step& step : read_script(bytes)) {
    const int event = step.action % kEvents;
    if (event == arrive) notes.push_back(value_of<std::uint32_t>(step.bytes));
    if (event == arrive_otherwise) tether->send(step.bytes);
    if (event == produce) send_frame(*ring, step.bytes.size());
    if (event == consume) read_all_frames(*ring);
    if (event == hang_up) tether->has_closed = true;
    if (event == pass_time) ring->arm(Direction::receive);
  }
}

Seeds ring_seeds() {
  return {write_script({{arrive, bytes_of(std::uint32_t{100})},
                        {produce, "x"},
                        {consume},
                        {arrive, bytes_of(transport::kEmptyNote | 1)},
                        {arrive_otherwise, bytes_of(std::uint32_t{1}) + "last"},
                        {hang_up},
                        {pass_time},
                        {consume}})};
}

/// The peer dials each rail once, and answers no dial.
class ScriptedExchange final : public transport::Exchange {
 public:
  std::shared_ptr<transport::Order> order(const transport::Line& line, transport::Role role) override {
    if (role == transport::Role::dial || line.rail >= rails.size() || rails[line.rail]) {
      return std::make_shared<transport::Order>();
    }
    rails[line.rail] = std::make_shared<FarEnd>();
    return ScriptedConnection::settled_order(rails[line.rail], sizeof(link::Envelope) + kCapacity);
  }

  std::array<std::shared_ptr<FarEnd>, 2> rails;
};

void read_bundle(std::string_view bytes) {
  ScriptedExchange exchange;
  const link::Guidance guidance(2, 2, true);
  const link::Bundle::Terms terms{0, {1, transport::Purpose::collectives}, {0, 1}, 2, kCapacity, 10s};
  const auto bundle = std::make_shared<link::Bundle>(terms, exchange, guidance, nullptr);
  const std::array strands{link::Bundle::open(bundle, 0), link::Bundle::open(bundle, 1)};
  Instant now = Instant{} + 1h;
  bundle->tend(now);
  for (const Step& step : read_script(bytes)) {
    const int event = step.action % kEvents;
    const std::size_t side = step.bytes.size() % 2;
    if (event == arrive || event == arrive_otherwise) exchange.rails[event]->send(step.bytes);
    if (event == produce) send_frame(*strands[side], step.bytes.size());
    if (event == consume) read_all_frames(*strands[side]);
    if (event == hang_up) exchange.rails[side]->has_closed = true;
    if (event == pass_time) bundle->tend(now += value_of<std::uint16_t>(step.bytes) * 1ms);
  }
  strands[0]->drain();
}

Seeds bundle_seeds() {
  using link::Envelope;
  using enum Envelope::Kind;
  return {write_script({{arrive, bytes_of(Envelope{ping, 1})},
                        {arrive_otherwise, bytes_of(Envelope{data, 1, 0, 1}) + "second"},
                        {pass_time, "\x05"},
                        {arrive, bytes_of(Envelope{data, 1, 0, 0}) + "first"},
                        {consume},
                        {produce, "xx"},
                        {produce, "x"},
                        {arrive, bytes_of(Envelope{acknowledgement, 2})},
                        {hang_up, "x"},
                        {pass_time, "\xff\x05"},
                        {arrive, bytes_of(Envelope{farewell, 2})},
                        {pass_time, "\x05"}})};
}

void consume_slices(link::Multiplexer& multiplexer, int lane) {
  wire::Context context;
  for (auto slice = multiplexer.peek(lane); !slice.empty(); slice = multiplexer.peek(lane)) {
    const wire::SliceHeader header = exec::read_header(slice);
    exec::merge_context(slice, header, context);
    text_of(slice.subspan(exec::payload_start(header)));
    multiplexer.release(lane);
  }
}

/// Each step is a frame, after which the lane that its action names sends and reads.
void read_slices(std::string_view bytes) {
  const auto far = std::make_shared<FarEnd>();
  link::Poller poller(link::Poller::Manner::sleep);
  link::Counter slices;
  link::Multiplexer multiplexer({}, ScriptedConnection::settled_order(far, kCapacity), poller, slices, nullptr);
  for (const Step& step : read_script(bytes)) {
    far->send(step.bytes);
    const int lane = step.action % wire::kQueues;
    if (!multiplexer.reserve(lane).empty()) multiplexer.commit(lane, sizeof(wire::SliceHeader));
    consume_slices(multiplexer, lane);
  }
  multiplexer.absorb();
}

Seeds slice_seeds() {
  std::string slice = bytes_of(wire::SliceHeader{.link = {1, 0}, .context_mask = 0b10011});
  slice.resize(wire::payload_offset(0b10011) + 4, 'x');
  return {write_script({{0, slice}, {1, slice}, {0, bytes_of(wire::LinkHeader{0, 1})}})};
}

/// The bytes are a frame to expand if they are marked, and otherwise one to compress and get back.
void read_compressed_slice(std::string_view bytes) {
  const auto given = std::as_bytes(std::span(bytes));
  std::vector<std::byte> room(bytes.size() * 3 / 2);
  if (lossless::is_compressed(given)) return require(text_of(lossless::expand(given, room)).size() <= room.size());
  std::vector<std::byte> frame(given.begin(), given.end());
  std::vector<std::byte> scratch;
  frame.resize(lossless::compress(frame, scratch));
  const bool has_shrunk = frame.size() < bytes.size();
  require(text_of(has_shrunk ? lossless::expand(frame, room) : frame) == bytes);
}

Seeds compressed_slice_seeds() {
  using enum testing::Spread;
  const wire::SliceHeader header{.signature = {.type = static_cast<std::uint8_t>(DataType::bfloat16)}};
  Seeds seeds;
  for (const testing::Spread spread : {normal, rectified, mixed_values}) {
    std::vector<std::byte> slice = testing::Bfloat16Source(spread, 1).take(1101);
    std::vector<std::byte> scratch;
    std::memcpy(slice.data(), &header, sizeof header);
    seeds.push_back(text_of(slice));
    seeds.push_back(text_of({slice.data(), lossless::compress(slice, scratch)}));
  }
  return seeds;
}

/// Each step is the sink's answer to a frame of filler.
void read_gauge_answers(std::string_view bytes) {
  const auto far = std::make_shared<FarEnd>();
  link::GaugeSource source(ScriptedConnection::settled_order(far, kCapacity), 1h, 0, Clock::now());
  for (const Step& step : read_script(bytes)) {
    source.advance();
    far->send(step.bytes);
  }
  far->has_closed = true;
  require(source.advance().value().rate >= 0);
}

Seeds gauge_seeds() {
  const auto answer = [](std::uint64_t arrived) { return Step{0, bytes_of(std::array{arrived, arrived % 2})}; };
  return {write_script({answer(1001), answer(2000), answer(3001), answer(9000)})};
}

}  // namespace

Target frames_target() {
  return {
      {read_stream, stream_seeds()},
      {read_message_frames, message_frame_seeds()},
      {read_ring, ring_seeds()},
      {read_bundle, bundle_seeds()},
      {read_slices, slice_seeds()},
      {read_gauge_answers, gauge_seeds()},
      {read_compressed_slice, compressed_slice_seeds()},
  };
}

}  // namespace shunt::fuzz
