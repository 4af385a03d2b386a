#include "bare_loop.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/fail.hpp"

namespace shunt::cli {
namespace {

constexpr std::size_t kSlice = (32 << 10) / sizeof(float);
constexpr std::uint32_t kSlots = 8;
constexpr std::size_t kSlicesAhead = 2;

struct alignas(128) Slot {
  std::atomic<std::uint32_t> number;
  std::array<float, 15> few;  ///< In the cache line of the number.
  std::array<float, kSlice> many;

  float* room_for(std::size_t count) { return count <= few.size() ? few.data() : many.data(); }
};

/// No rank gets more than twice kSlicesAhead beyond what the other has read, so the ring needs no credits.
using Ring = std::array<Slot, kSlots>;

#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void add(float* sum, const float* left, const float* right, std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index) sum[index] = left[index] + right[index];
}

class BareLoop final : public Backend {
 public:
  explicit BareLoop(const std::string& file) {
    const char* rank = std::getenv("SHUNT_RANK");
    rank_ = rank != nullptr ? std::stoi(rank) : 0;
    const Descriptor memory(open(file.c_str(), O_RDWR | O_CREAT, 0600), "open the ring");
    if (ftruncate(memory.get(), 2 * sizeof(Ring)) != 0) fail_system("size the ring");
    void* address = mmap(nullptr, 2 * sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
    if (address == MAP_FAILED) fail_system("map the ring");
    rings_ = {static_cast<Ring*>(address), 2};
  }
  ~BareLoop() override { munmap(rings_.data(), rings_.size_bytes()); }

  [[nodiscard]] std::string description() const override { return "a bare loop"; }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return 2; }
  [[nodiscard]] std::optional<Status> status() const override { return std::nullopt; }
  [[nodiscard]] bool can_reduce(DataType type, ReduceOp op) const override {
    return type == DataType::float32 && op == ReduceOp::sum;
  }

  void run(const Operation& call) override {
    float nothing = 0;
    if (call.collective == Collective::barrier) return sum(&nothing, &nothing, 1);
    if (call.collective != Collective::all_reduce) fail(ErrorCode::unsupported, "the bare loop only sums");
    sum(static_cast<const float*>(call.input), static_cast<float*>(call.output), call.count);
  }
  void run(const std::vector<Operation>& group) override {
    for (const Operation& call : group) run(call);
  }

 private:
  void sum(const float* input, float* output, std::size_t count) {
    for (std::size_t sent = 0, added = 0; added < count; added += kSlice) {
      for (; sent < std::min(count, added + kSlicesAhead * kSlice); sent += kSlice) {
        const std::size_t part = std::min(kSlice, count - sent);
        Slot& slot = rings_[rank_][sent_ % kSlots];
        std::memcpy(slot.room_for(part), input + sent, part * sizeof(float));
        slot.number.store(++sent_, std::memory_order_release);
      }
      const std::size_t part = std::min(kSlice, count - added);
      Slot& slot = rings_[1 - rank_][received_++ % kSlots];
      while (slot.number.load(std::memory_order_acquire) != received_) {
      }
      add(output + added, input + added, slot.room_for(part), part);
    }
  }

  int rank_ = 0;
  std::span<Ring> rings_;
  std::uint32_t sent_ = 0;
  std::uint32_t received_ = 0;
};

}  // namespace

std::unique_ptr<Backend> open_bare_loop(const std::string& file) { return std::make_unique<BareLoop>(file); }

}  // namespace shunt::cli
