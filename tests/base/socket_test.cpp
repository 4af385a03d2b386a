// Sockets and the descriptors that own them.
#include "base/socket.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/throws.hpp"

namespace shunt::testing {
namespace {

constexpr std::array kGreeting{std::byte{1}, std::byte{2}, std::byte{3}};

Address loopback(const char* host = "127.0.0.1") { return Address::parse_host(host).value(); }

bool becomes_readable(const Descriptor& descriptor) {
  std::array interest{pollfd{descriptor.get(), POLLIN, 0}};
  return poll_until(interest, Clock::now() + std::chrono::seconds(30));
}

struct Connection {
  explicit Connection(const Address& address, const Address* source = nullptr) {
    const Descriptor listener = listen_on(address);
    EXPECT_FALSE(accept_from(listener));
    near = start_connecting(local_address(listener), source);
    EXPECT_TRUE(becomes_readable(listener));
    far = accept_from(listener);
  }

  IoResult receive(Descriptor* attached = nullptr) {
    EXPECT_TRUE(becomes_readable(far));
    return receive_some(far, received, attached);
  }

  Descriptor near;
  Descriptor far;
  std::array<std::byte, kGreeting.size()> received{};
};

TEST(Socket, CarriesBytesFromTheChosenSourceAndThenEnds) {
  const Address source = loopback("127.0.0.2");
  Connection connection(loopback(), &source);
  EXPECT_EQ(local_address(connection.near).host(), "127.0.0.2");
  const IoResult idle = receive_some(connection.far, connection.received);
  EXPECT_TRUE(idle.bytes == 0 && !idle.ended);

  EXPECT_EQ(send_some(connection.near, kGreeting).bytes, kGreeting.size());
  connection.near = {};
  EXPECT_EQ(connection.receive().bytes, kGreeting.size());
  EXPECT_EQ(connection.received, kGreeting);
  const IoResult end = connection.receive();
  EXPECT_TRUE(end.ended && end.error == 0);
}

TEST(Socket, ATakenPortIsNamed) {
  const Descriptor listener = listen_on(loopback());
  const Address taken = local_address(listener);
  EXPECT_THAT([&] { listen_on(taken); }, throws_error(ErrorCode::system, "cannot listen on " + taken.to_string()));
}

Address unique_local_address() { return Address::local("shunt-socket-test-" + std::to_string(getpid())); }

TEST(Socket, SendingToAClosedPeerRaisesNoSignal) {
  Connection connection(unique_local_address());
  connection.far = {};
  const IoResult result = send_some(connection.near, kGreeting);
  EXPECT_TRUE(result.ended);
  EXPECT_EQ(result.error, EPIPE);
}

TEST(Socket, PassesADescriptorWithTheBytes) {
  Connection connection(unique_local_address());
  const Descriptor event(eventfd(42, EFD_NONBLOCK), "create an event");
  EXPECT_EQ(send_some(connection.near, kGreeting, &event).bytes, kGreeting.size());
  Descriptor passed;
  EXPECT_EQ(connection.receive(&passed).bytes, kGreeting.size());
  eventfd_t value = 0;
  EXPECT_EQ(eventfd_read(passed.get(), &value), 0);
  EXPECT_EQ(value, 42U);
  EXPECT_EQ(fcntl(passed.get(), F_GETFD), FD_CLOEXEC);
}

TEST(Descriptor, AFailedCallIsReportedWithItsCause) {
  EXPECT_THAT([] { const Descriptor copy(dup(-1), "copy nothing"); },
              throws_error(ErrorCode::system, "cannot copy nothing: Bad file descriptor"));
}

TEST(Descriptor, AForkedChildDoesNotKeepAConnectionOpen) {
  Connection connection(loopback());
  std::array<int, 2> release{};
  ASSERT_EQ(pipe(release.data()), 0);
  const pid_t child = fork();
  if (child == 0) {
    close(release[1]);
    char byte = 0;
    _exit(read(release[0], &byte, 1) == 0 ? fork_count() : 99);
  }
  connection.near = {};
  EXPECT_TRUE(connection.receive().ended);
  for (const int end : release) close(end);
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), fork_count() + 1);
}

TEST(Waker, StaysReadyUntilCleared) {
  const Waker waker;
  std::array interest{waker.interest()};
  EXPECT_FALSE(poll_until(interest, Clock::now()));
  waker.wake();
  waker.wake();
  EXPECT_TRUE(poll_until(interest, Instant::max()));
  EXPECT_TRUE(poll_until(interest, Instant::min()));
  waker.clear();
  EXPECT_FALSE(poll_until(interest, Clock::now()));
}

}  // namespace
}  // namespace shunt::testing
