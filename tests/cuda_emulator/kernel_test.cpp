// What kernels compute, how they fault, and what the weak-memory mode catches.
#include <atomic>
#include <bit>
#include <cmath>
#include <thread>

#include "cases.hpp"
#include "support.hpp"

namespace emulator_test {
namespace {

using std::uint32_t;
using std::uint64_t;

TEST_F(Emulator, InstructionsFollowThePtxManual) {
  struct Case {
    const char* text;
    uint64_t result;
  };
#define DESCRIBE_CASE(text, result, a, b, c) {text, static_cast<uint64_t>(result)},
  constexpr Case kCases[] = {INSTRUCTION_CASES(DESCRIBE_CASE)};
  const auto* results = mapped<uint64_t>(std::size(kCases));
  check(launch("run_cases", {}, results));
  check(cudaDeviceSynchronize());
  for (const Case& expected : kCases) EXPECT_EQ(*results++, expected.result) << expected.text;
}

struct Format {
  bool is_bf16;
  int fraction_bits;
  int bias;

  [[nodiscard]] unsigned infinity() const { return 0x7fffU >> fraction_bits << fraction_bits; }

  /// Takes infinity for the next power of two, which is where rounding puts it.
  [[nodiscard]] double magnitude(unsigned bits) const {
    const int exponent = static_cast<int>(bits >> fraction_bits);
    const unsigned digits = bits % (1U << fraction_bits) + (exponent > 0 ? 1U << fraction_bits : 0);
    return std::ldexp(digits, std::max(exponent, 1) - bias - fraction_bits);
  }
};

constexpr Format kFormats[] = {{false, 10, 15}, {true, 7, 127}};
constexpr unsigned kPatterns = 1 << 16;

TEST_F(Emulator, WidensEvery16BitFloat) {
  for (const Format& format : kFormats) {
    const auto* results = mapped<uint32_t>(kPatterns);
    check(launch("widen", {kPatterns / 256, 256}, results, format.is_bf16));
    check(cudaDeviceSynchronize());
    for (unsigned bits = 0; bits < kPatterns; ++bits) {
      const unsigned low = bits & 0x7fff;
      const float value = low < format.infinity() ? static_cast<float>(format.magnitude(low)) : INFINITY;
      const uint32_t expected =
          low > format.infinity() ? 0x7fffffff : std::bit_cast<uint32_t>(value) | bits >> 15 << 31;
      ASSERT_EQ(results[bits], expected) << bits;
    }
  }
}

// Rounding is monotonic, so each value and the three floats at each boundary settle the whole range.
TEST_F(Emulator, NarrowsAtEveryBoundaryBetween16BitFloats) {
  for (const Format& format : kFormats) {
    auto* values = mapped<float>(4 * kPatterns);
    auto* expected = mapped<std::uint16_t>(4 * kPatterns);
    const auto* results = mapped<std::uint16_t>(4 * kPatterns);
    std::size_t count = 0;
    const auto add = [&](float value, unsigned bits) {
      for (const unsigned sign : {0, 0x8000}) {
        values[count] = sign != 0 ? -value : value;
        expected[count++] = std::isnan(value) ? bits : bits | sign;
      }
    };
    for (unsigned bits = 0; bits < format.infinity(); ++bits) {
      const auto middle = static_cast<float>((format.magnitude(bits) + format.magnitude(bits + 1)) / 2);
      add(static_cast<float>(format.magnitude(bits)), bits);
      add(std::nextafter(middle, 0.0F), bits);
      add(middle, bits + bits % 2);
      add(std::nextafter(middle, INFINITY), bits + 1);
    }
    add(INFINITY, format.infinity());
    add(NAN, 0x7fff);
    check(launch("narrow", {4 * kPatterns / 256, 256}, results, values, format.is_bf16));
    check(cudaDeviceSynchronize());
    for (std::size_t index = 0; index < count; ++index) ASSERT_EQ(results[index], expected[index]) << values[index];
  }
}

TEST_F(Emulator, DivergedLanesMeetAtTheBarrier) {
  constexpr unsigned kBlocks = 3, kThreads = 200;
  Table table{};
  for (uint32_t index = 0; index < std::size(table.values); ++index) table.values[index] = index * index;
  const auto* results = mapped(kBlocks * kThreads);
  check(launch("mirror_sums", {kBlocks, kThreads}, results, table));
  check(cudaDeviceSynchronize());
  for (unsigned place = 0; place < kBlocks * kThreads; ++place) {
    const unsigned thread = kThreads - 1 - place % kThreads;
    uint32_t sum = place / kThreads;
    for (unsigned index = thread; index < std::size(table.values); index += thread + 1) sum += table.values[index];
    ASSERT_EQ(results[place], sum) << place;
  }
}

TEST_F(Emulator, BlocksAndLanesMayWaitForEachOther) {
  auto* turn = on_device();
  check(launch("count_down", {17, 40}, turn, 17U * 40));
  EXPECT_EQ(read(turn), 17U * 40);
}

void expect_fault(const void* word, cudaError_t code, const char* message) {
  testing::internal::CaptureStderr();
  check(launch("increment", {}, word));
  expect(cudaDeviceSynchronize(), code);
  EXPECT_NE(testing::internal::GetCapturedStderr().find(message), std::string::npos) << message;
  expect(launch("increment", {}, word), code);
  check(cudaDeviceReset());
}

TEST_F(Emulator, BadAccessesAreStickyErrors) {
  expect_fault(on_device(3) + 3, cudaErrorIllegalAddress, "out of bounds");
  expect_fault(on_device<char>(3), cudaErrorIllegalAddress, "out of bounds");
  expect_fault(on_device<char>(8) + 2, cudaErrorMisalignedAddress, "misaligned");
  const uint32_t pageable = 0;
  expect_fault(&pageable, cudaErrorIllegalAddress, "out of bounds");
}

TEST_F(Emulator, AnotherDevicesMemoryNeedsPeerAccess) {
  auto* word = on_device();
  check(cudaSetDevice(1));
  expect_fault(word, cudaErrorIllegalAddress, "without peer access");
  check(cudaDeviceEnablePeerAccess(0, 0));
  check(launch("increment", {}, word));
  EXPECT_EQ(read(word), 1U);
}

TEST_F(Emulator, AnUnknownInstructionIsNamed) {
  cudaKernel_t kernel = nullptr;
  testing::internal::CaptureStderr();
  expect(cudaLibraryGetKernel(&kernel, test_kernels(), "unknown_instruction"), cudaErrorInvalidPtx);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("unknown instruction pmevent"), std::string::npos);
  expect(cudaDeviceSynchronize(), cudaErrorInvalidPtx);
}

TEST_F(Emulator, RefusesImagesThatAreNotPtxFromLlvm) {
  cudaLibrary_t library = nullptr;
  for (const char* image : {"", "\177ELF", "//\n// Generated by another compiler\n//\n.version 8.0\n"}) {
    expect(load(&library, image), cudaErrorInvalidKernelImage);
  }
}

// These return whether every message arrived whole.
using Exchange = bool (*)(Flaw flaw, bool system_scope);
constexpr unsigned kNoSender = 1;

bool between_blocks(Flaw flaw, bool system_scope) {
  auto* litmus = on_device<Litmus>();
  check(launch("pass_messages", {2, Litmus::kThreads}, litmus, LitmusRole{flaw, system_scope, 0}));
  return read(&litmus->wrong) == 0;
}

bool between_devices(Flaw flaw, bool system_scope) {
  auto* litmus = on_device<Litmus>();
  check(launch("pass_messages", {1, Litmus::kThreads}, litmus, LitmusRole{flaw, system_scope, kNoSender}));
  check(cudaSetDevice(1));
  check(cudaDeviceEnablePeerAccess(0, 0));
  check(launch("pass_messages", {1, Litmus::kThreads}, litmus, LitmusRole{flaw, system_scope, 0}));
  check(cudaSetDevice(0));
  return read(&litmus->wrong) == 0;
}

void wait_until_above(uint32_t& word, uint32_t value) {
  while (std::atomic_ref(word).load() <= value) std::this_thread::sleep_for(std::chrono::microseconds(10));
}

bool to_host(Flaw flaw, bool system_scope) {
  auto* litmus = mapped<Litmus>();
  check(launch("pass_messages", {1, Litmus::kThreads}, litmus, LitmusRole{flaw, system_scope, 0}));
  bool is_whole = true;
  for (unsigned round = 0; round < Litmus::kRounds; ++round) {
    wait_until_above(litmus->sent, round);
    for (const uint32_t word : litmus->words[round]) is_whole &= word == round + 1;
    std::atomic_ref{litmus->received}.store(round + 1);
  }
  return is_whole;
}

bool from_host(Flaw flaw, bool system_scope) {
  auto* litmus = mapped<Litmus>();
  check(launch("pass_messages", {1, Litmus::kThreads}, litmus, LitmusRole{flaw, system_scope, kNoSender}));
  for (unsigned round = 0; round < Litmus::kRounds; ++round) {
    for (uint32_t& word : litmus->words[round]) word = round + 1;
    std::atomic_ref{litmus->sent}.store(round + 1);
    wait_until_above(litmus->received, round);
  }
  return read(&litmus->wrong) == 0;
}

void expect_when_weak(bool is_whole, Exchange exchange, Flaw flaw, bool system_scope) {
  SCOPED_TRACE("flaw " + std::to_string(static_cast<int>(flaw)) + (system_scope ? ", system scope" : ", gpu scope"));
  expect_in_new_process("CUDA_EMULATOR_WEAK", "1", [=] { return exchange(flaw, system_scope) == is_whole; });
}

constexpr Flaw kFlaws[] = {Flaw::no_acquire, Flaw::no_release, Flaw::no_sender_barrier, Flaw::no_receiver_barrier};

TEST(WeakMemory, CatchesEveryFlawBetweenDevices) {
  expect_when_weak(true, between_devices, Flaw::none, true);
  expect_when_weak(false, between_devices, Flaw::none, false);
  for (const Flaw flaw : kFlaws) expect_when_weak(false, between_devices, flaw, true);
}

TEST(WeakMemory, CatchesEveryFlawBetweenBlocks) {
  expect_when_weak(true, between_blocks, Flaw::none, true);
  expect_when_weak(true, between_blocks, Flaw::none, false);
  for (const Flaw flaw : kFlaws) expect_when_weak(false, between_blocks, flaw, false);
}

TEST(WeakMemory, CatchesEveryFlawTowardsTheHost) {
  for (const Exchange exchange : {to_host, from_host}) {
    expect_when_weak(true, exchange, Flaw::none, true);
    expect_when_weak(false, exchange, Flaw::none, false);
  }
  for (const Flaw flaw : {Flaw::no_release, Flaw::no_sender_barrier}) expect_when_weak(false, to_host, flaw, true);
  for (const Flaw flaw : {Flaw::no_acquire, Flaw::no_receiver_barrier}) expect_when_weak(false, from_host, flaw, true);
}

TEST(WeakMemory, HonoursAtomicsInAGridAndTheOrderOfKernels) {
  expect_in_new_process("CUDA_EMULATOR_WEAK", "1", [] {
    constexpr uint32_t kBlocks = 17;
    auto* words = on_device(2 + kBlocks);
    check(launch("gather", {kBlocks}, words, kBlocks));
    for (int kernel = 0; kernel < 3; ++kernel) check(launch("increment", {}, words + 1));
    return read(words + 1) == kBlocks * (kBlocks + 1) / 2 + 3;
  });
}

TEST(WeakMemory, LetsBlocksRewriteTheSameValue) {
  expect_in_new_process("CUDA_EMULATOR_WEAK", "1", [] {
    auto* litmus = on_device<Litmus>();
    check(cudaMemset(litmus->words, 1, sizeof litmus->words));
    check(launch("rewrite", {17, Litmus::kThreads}, litmus, 0x01010101U));
    return read(&litmus->wrong) == 0;
  });
}

TEST(RandomOrder, ShowsALackingBarrierWithoutWeakMemory) {
  for (const Flaw flaw : {Flaw::none, Flaw::no_sender_barrier}) {
    expect_in_new_process("CUDA_EMULATOR_SEED", "7",
                          [=] { return between_blocks(flaw, true) == (flaw == Flaw::none); });
  }
}

}  // namespace
}  // namespace emulator_test
