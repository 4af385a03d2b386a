// The kernels of the emulator's own tests.
#include "cases.hpp"

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device, always_inline)) inline

using std::uint32_t;
using std::uint64_t;

DEVICE unsigned thread_index() { return __nvvm_read_ptx_sreg_tid_x(); }
DEVICE unsigned block_index() { return __nvvm_read_ptx_sreg_ctaid_x(); }
DEVICE unsigned thread_count() { return __nvvm_read_ptx_sreg_ntid_x(); }
DEVICE unsigned global_index() { return block_index() * thread_count() + thread_index(); }
DEVICE void barrier() { __nvvm_bar_sync(0); }

#define RUN_CASE(text, result, a, b, c)                                                                          \
  asm volatile(                                                                                                  \
      "{ .reg .b64 a, b, c, d; .reg .b32 a32, b32, c32, d32; .reg .b16 a16, b16, d16; .reg .pred p;"             \
      "mov.b64 a, %1; mov.b64 b, %2; mov.b64 c, %3; cvt.u32.u64 a32, a; cvt.u32.u64 b32, b; cvt.u32.u64 c32, c;" \
      "cvt.u16.u64 a16, a; cvt.u16.u64 b16, b; mov.b64 d, 0; mov.b32 d32, 0; mov.b16 d16, 0;" text               \
      "; cvt.u64.u32 a, d32; cvt.u64.u16 b, d16; or.b64 d, d, a; or.b64 %0, d, b; }"                             \
      : "=l"(*results++)                                                                                         \
      : "l"(uint64_t(a)), "l"(uint64_t(b)), "l"(uint64_t(c)));

KERNEL run_cases(uint64_t* results){INSTRUCTION_CASES(RUN_CASE)}

KERNEL widen(float* results, bool is_bf16) {
  const auto bits = static_cast<std::uint16_t>(global_index());
  if (is_bf16) {
    asm("cvt.f32.bf16 %0, %1;" : "=f"(results[bits]) : "h"(bits));
  } else {
    asm("cvt.f32.f16 %0, %1;" : "=f"(results[bits]) : "h"(bits));
  }
}

KERNEL narrow(std::uint16_t* results, const float* values, bool is_bf16) {
  const unsigned index = global_index();
  if (is_bf16) {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(results[index]) : "f"(values[index]));
  } else {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(results[index]) : "f"(values[index]));
  }
}

/// Lanes loop for different times, and then read each other's sums through a pointer that the compiler cannot trace.
KERNEL mirror_sums(uint32_t* results, const Table table) {
  static __attribute__((shared)) uint32_t sums[512];
  uint32_t* generic = sums;
  asm volatile("" : "+l"(generic));
  uint32_t sum = block_index();
  for (unsigned index = thread_index(); index < 1000; index += thread_index() + 1) sum += table.values[index];
  generic[thread_index()] = sum;
  barrier();
  results[global_index()] = sums[thread_count() - 1 - thread_index()];
}

DEVICE uint32_t peek(const uint32_t* word) {
  uint32_t value;
  asm volatile("ld.relaxed.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  return value;
}

DEVICE void poke(uint32_t* word, uint32_t value) {
  asm volatile("st.relaxed.sys.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}

DEVICE uint32_t add(uint32_t* word, uint32_t value) {
  asm volatile("atom.acq_rel.gpu.add.u32 %0, [%1], %0;" : "+r"(value) : "l"(word) : "memory");
  return value;
}

KERNEL increment(uint32_t* word) { ++*word; }

KERNEL wait_for_word(const uint32_t* word) {
  while (peek(word) == 0) asm volatile("nanosleep.u32 100;");
}

/// Ends only if every block runs at once and the lanes of a warp take turns.
KERNEL count_down(uint32_t* turn, uint32_t threads) {
  while (peek(turn) != threads - 1 - global_index()) {
  }
  add(turn, 1);
}

/// The block that finishes last adds up what all have written.
KERNEL gather(uint32_t* words, uint32_t blocks) {
  words[2 + block_index()] = block_index() + 1;
  if (add(words, 1) != blocks - 1) return;
  for (unsigned block = 0; block < blocks; ++block) words[1] += words[2 + block];
}

KERNEL unknown_instruction() { asm volatile("pmevent 1;"); }

DEVICE uint32_t acquire(const uint32_t* word, const LitmusRole& role) {
  uint32_t value;
  if (role.flaw == Flaw::no_acquire) return peek(word);
  if (role.system_scope) {
    asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  } else {
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  }
  return value;
}

DEVICE void release(uint32_t* word, uint32_t value, const LitmusRole& role) {
  if (role.flaw == Flaw::no_release) return poke(word, value);
  if (role.system_scope) {
    asm volatile("st.release.sys.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
  } else {
    asm volatile("st.release.gpu.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
  }
}

DEVICE void send(Litmus& litmus, unsigned round, const LitmusRole& role) {
  litmus.words[round][thread_index()] = round + 1;
  if (role.flaw != Flaw::no_sender_barrier) barrier();
  if (thread_index() != 0) return;
  release(&litmus.sent, round + 1, role);
  while (peek(&litmus.received) <= round) {
  }
}

DEVICE void receive(Litmus& litmus, unsigned round, const LitmusRole& role) {
  if (thread_index() == 0) {
    while (acquire(&litmus.sent, role) <= round) {
    }
  }
  if (role.flaw != Flaw::no_receiver_barrier) barrier();
  if (litmus.words[round][thread_index()] != round + 1) poke(&litmus.wrong, 1);
  barrier();
  if (thread_index() == 0) poke(&litmus.received, round + 1);
}

KERNEL pass_messages(Litmus* litmus, const LitmusRole role) {
  for (unsigned round = 0; round < Litmus::kRounds; ++round) {
    block_index() == role.sending_block ? send(*litmus, round, role) : receive(*litmus, round, role);
    barrier();
  }
}

/// Half of the blocks release the value that the words hold already, while the others read them without acquiring.
KERNEL rewrite(Litmus* litmus, uint32_t value) {
  for (auto& words : litmus->words) {
    if (block_index() % 2 == 0) {
      words[thread_index()] = value;
      release(&litmus->sent, 1, {Flaw::none, true});
    } else if (words[thread_index()] != value) {
      poke(&litmus->wrong, 1);
    }
    barrier();
  }
}
