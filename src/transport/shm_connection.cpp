#include "transport/shm_connection.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>

#include "base/fail.hpp"
#include "base/other_process.hpp"
#include "base/settings.hpp"
#include "base/socket.hpp"
#include "transport/slot_writer.hpp"
#include "transport/stream_connection.hpp"
#include "wire/slice.hpp"

namespace shunt::transport {
namespace {

constexpr std::size_t kCapacity = wire::frame_capacity(wire::kLocalSlice);
constexpr std::uint32_t kFewestSlots = 8;
constexpr std::uint32_t kMostSlots = 32;
/// Processors fetch cache lines in pairs.
constexpr std::size_t kApart = 2 * wire::kCacheLine;

/// The flag shares a cache line with the frame's header, so the receiver fetches both at once.
struct alignas(kApart) Slot {
  std::atomic<std::uint32_t> number;  ///< Of the frame that it holds, counted from 1.
  std::uint32_t size;
  std::array<std::byte, kCapacity> frame;
};
static_assert(offsetof(Slot, frame) == wire::kFramePrefix);

/// One direction. A sleeper sets its flag and then checks the ring; the other end changes the ring and then clears the
/// flag. Both use an exchange, so at least one end sees what the other did. An exchange waits until earlier stores have
/// taken their cache lines back from the peer, so it is put off, and a mere look at the flag comes first.
struct Ring {
  alignas(kApart) std::atomic<std::uint32_t> released;
  alignas(kApart) std::atomic<bool> sender_sleeps;
  alignas(kApart) std::atomic<bool> receiver_sleeps;
};

/// The memory holds both rings, and then the slots of each. Their number is a power of two.
using Rings = std::array<Ring, 2>;

constexpr std::size_t size_with(std::size_t slots) { return sizeof(Rings) + 2 * slots * sizeof(Slot); }

/// A slot is quicker to fill once its lines have left the reader's own cache, which takes about a megabyte of traffic.
/// Where a rank has many peers, their rings make up that amount together.
std::uint32_t slots_for(std::uint32_t local_ranks) {
  return std::clamp(std::bit_floor(2 * kMostSlots / std::max(local_ranks - 1, 1U)), kFewestSlots, kMostSlots);
}

std::uint32_t count_slots(const Descriptor& memory) {
  struct stat facts {};
  const std::size_t size = fstat(memory.get(), &facts) == 0 ? facts.st_size : 0;
  for (std::uint32_t slots = kFewestSlots; slots <= kMostSlots; slots *= 2) {
    if (size == size_with(slots)) return slots;
  }
  fail(ErrorCode::system, "the peer's shared memory did not arrive; is the limit on open files reached?");
}

struct Unmap {
  std::size_t size;
  void operator()(Rings* rings) const { munmap(rings, size); }
};

std::unique_ptr<Rings, Unmap> map_rings(const Descriptor& memory, std::size_t size) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (address == MAP_FAILED) fail_system("map shared memory");
  madvise(address, size, MADV_DONTFORK);
  return {static_cast<Rings*>(address), {size}};
}

class ShmConnection final : public Connection {
 public:
  ShmConnection(Descriptor socket, const Descriptor& memory, bool first)
      : socket_(std::move(socket)),
        peer_process_(process_behind(socket_)),
        slots_(count_slots(memory)),
        rings_(map_rings(memory, size_with(slots_))),
        outgoing_((*rings_)[first ? 0 : 1]),
        incoming_((*rings_)[first ? 1 : 0]),
        outgoing_slots_(reinterpret_cast<Slot*>(rings_.get() + 1) + (first ? 0 : slots_)),
        incoming_slots_(reinterpret_cast<Slot*>(rings_.get() + 1) + (first ? slots_ : 0)) {}

  [[nodiscard]] std::size_t capacity() const override { return kCapacity; }
  [[nodiscard]] bool is_direct() const override { return true; }
  [[nodiscard]] int peer_process() const override { return peer_process_; }

  std::byte* reserve() override { return has_room() ? next_to_send().frame.data() : nullptr; }

  void write(std::byte* room, const std::byte* source, std::size_t size) override { writer_.copy(room, source, size); }

  void commit(std::size_t size) override {
    Slot& slot = next_to_send();
    slot.size = static_cast<std::uint32_t>(size);
    slot.number.store(++sent_, std::memory_order_release);
    writer_.count_frame();
    if (outgoing_.receiver_sleeps.load(std::memory_order_relaxed)) flush();
  }

  bool flush() override {
    if (std::exchange(announced_, sent_) != sent_) wake(outgoing_.receiver_sleeps);
    return true;
  }

  std::span<const std::byte> peek() override {
    if (!has_frame()) return {};
    const Slot& slot = next_to_receive();
    return {slot.frame.data(), std::min<std::size_t>(slot.size, kCapacity)};
  }

  // A sender sleeps only on a full ring, and so will be woken by one of the next few releases if this one misses it.
  void release() override {
    incoming_.released.store(++received_, std::memory_order_release);
    if (received_ % (kFewestSlots / 2) == 0 || incoming_.sender_sleeps.load(std::memory_order_relaxed))
      wake(incoming_.sender_sleeps);
  }

  std::optional<pollfd> arm(Direction direction) override {
    const bool sending = direction == Direction::send;
    flush();
    (sending ? outgoing_.sender_sleeps : incoming_.receiver_sleeps).exchange(true);
    if (sending ? has_room() : has_frame()) return std::nullopt;
    return pollfd{socket_.get(), POLLIN, 0};
  }

  void disarm(short events) override {
    outgoing_.sender_sleeps.store(false, std::memory_order_relaxed);
    incoming_.receiver_sleeps.store(false, std::memory_order_relaxed);
    std::array<std::byte, 64> bells{};
    if (events != 0 && receive_some(socket_, bells).ended) closed_ = true;
  }

  [[nodiscard]] std::optional<std::string> ended(Direction /*direction*/) const override {
    return closed_ ? std::optional<std::string>("the peer closed it") : std::nullopt;
  }

  std::size_t undelivered() override { return 0; }
  [[nodiscard]] Duration busy_time() const override { return {}; }
  [[nodiscard]] Duration silence() const override { return {}; }

 private:
  [[nodiscard]] Slot& next_to_send() const { return outgoing_slots_[sent_ & (slots_ - 1)]; }
  [[nodiscard]] const Slot& next_to_receive() const { return incoming_slots_[received_ & (slots_ - 1)]; }

  bool has_room() {
    if (sent_ - known_released_ == slots_) known_released_ = outgoing_.released;
    return sent_ - known_released_ < slots_;
  }

  [[nodiscard]] bool has_frame() const { return next_to_receive().number == received_ + 1; }

  void wake(std::atomic<bool>& sleeps) const {
    static constexpr std::array<std::byte, 1> kBell{};
    if (sleeps.exchange(false)) send_some(socket_, kBell);
  }

  Descriptor socket_;
  int peer_process_;
  std::uint32_t slots_;
  std::unique_ptr<Rings, Unmap> rings_;
  Ring& outgoing_;
  Ring& incoming_;
  Slot* outgoing_slots_;
  Slot* incoming_slots_;
  SlotWriter writer_;
  std::uint32_t sent_ = 0;
  std::uint32_t announced_ = 0;
  std::uint32_t known_released_ = 0;
  std::uint32_t received_ = 0;
  bool closed_ = false;
};

Descriptor allocate_rings(std::size_t size) {
  // Growing a file past this limit raises SIGXFSZ, even if the file is only memory.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
    fail(ErrorCode::system, "`ulimit -f` allows files of only {} bytes", limit.rlim_cur);
  }
  Descriptor memory(memfd_create("shunt", MFD_CLOEXEC), "create shared memory");
  // Taking the pages now turns a shortage into an error, where touching them later would raise SIGBUS.
  int result = EINTR;
  while (result == EINTR) result = posix_fallocate(memory.get(), 0, static_cast<off_t>(size));
  if (result != 0) fail_system("allocate shared memory", result);
  return memory;
}

void warn_of_shortage(std::size_t size, const Error& cause) {
  static std::atomic<bool> warned = false;
  if (warned.exchange(true)) return;
  std::optional<Error> ignored;
  Log(Settings::read_leniently({}, ignored).log_level)
      .warn(fmt::format("uses slower sockets within the host, for want of {} bytes of shared memory for each peer: {}",
                        size, cause.what()));
}

}  // namespace

Descriptor make_shared_memory(std::uint32_t local_ranks) {
  for (std::uint32_t slots = slots_for(local_ranks);; slots /= 2) {
    try {
      return allocate_rings(size_with(slots));
    } catch (const Error& error) {
      if (slots > kFewestSlots) continue;
      // Passing nothing would look like a descriptor that was lost on the way.
      Descriptor stand_in(eventfd(0, EFD_CLOEXEC), "create shared memory");
      warn_of_shortage(size_with(slots), error);
      return stand_in;
    }
  }
}

std::unique_ptr<Connection> make_shm_connection(Descriptor socket, const Descriptor& memory, bool first) {
  struct stat facts {};
  if (fstat(memory.get(), &facts) == 0 && facts.st_size == 0)
    return make_stream_connection(std::move(socket), kCapacity);
  return std::make_unique<ShmConnection>(std::move(socket), memory, first);
}

}  // namespace shunt::transport
