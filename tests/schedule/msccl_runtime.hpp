// A stand-in for MSCCL's runtime, for the steps that Shunt writes. It shares only the parser with the import.
#pragma once

#include <map>

#include "helpers.hpp"
#include "schedule/msccl/algorithm.hpp"

namespace shunt::schedule::msccl {

inline void expect_within_limits(const Algorithm& algorithm) {
  EXPECT_LE(algorithm.channels, 32U);
  for (const Gpu& gpu : algorithm.gpus) {
    EXPECT_LE(gpu.blocks.size(), 128U);
    std::map<std::pair<std::uint32_t, bool>, int> peers;
    for (const ThreadBlock& block : gpu.blocks) {
      EXPECT_LE(block.steps.size(), 256U);
      EXPECT_LE((peers[{block.channel, true}] += block.send_peer != kNone), 32);
      EXPECT_LE((peers[{block.channel, false}] += block.receive_peer != kNone), 32);
      bool after_nop = false;
      for (const Step& step : block.steps) {
        const bool waits = step.awaited_block != kNone;
        EXPECT_LT(step.count, 72U);
        EXPECT_TRUE(waits || (!after_nop && step.type != &kNop));
        EXPECT_TRUE(!waits || gpu.blocks.at(step.awaited_block).steps.at(step.awaited_step).signals);
        after_nop = step.type == &kNop;
      }
    }
  }
}

/// Runs on numbers, in a random order, with queues that hold nothing: a send ends together with its receive.
class Runtime {
 public:
  Runtime(const Algorithm& algorithm, bool in_place) : algorithm_(algorithm), in_place_(in_place) {
    for (std::uint32_t gpu = 0; gpu < algorithm.gpus.size(); ++gpu) {
      for (std::uint32_t block = 0; block < algorithm.gpus[gpu].blocks.size(); ++block)
        threads_.push_back({gpu, block});
      for (std::uint32_t offset = 0; offset < algorithm.shape.input_chunks(); ++offset) {
        at(gpu, {Buffer::input, offset}) = input(gpu, offset);
      }
    }
  }

  void expect_right(Random& random) {
    for (bool moved = true; moved;) {
      moved = false;
      for (const std::uint32_t index : random.permutation(threads_.size())) moved |= advance(threads_[index]);
    }
    for (const Thread& thread : threads_) ASSERT_EQ(done_[thread], block_of(thread).steps.size()) << "deadlock";
    const Shape& shape = algorithm_.shape;
    const bool only_root = shape.collective == Collective::reduce || shape.collective == Collective::gather;
    for (std::uint32_t gpu = 0; gpu < shape.ranks; ++gpu) {
      for (std::uint32_t offset = 0; offset < shape.output_chunks() && (!only_root || gpu == algorithm_.root);
           ++offset) {
        ASSERT_EQ(at(gpu, {Buffer::output, offset}), expected(gpu, offset)) << "GPU " << gpu << ", chunk " << offset;
      }
    }
  }

 private:
  using Thread = std::array<std::uint32_t, 2>;

  static std::uint64_t input(std::uint64_t gpu, std::uint64_t offset) {
    const std::uint64_t mixed = ((gpu << 20) + offset + 1) * 0x9e3779b97f4a7c15;
    return mixed ^ mixed >> 29;
  }

  [[nodiscard]] std::uint64_t expected(std::uint32_t gpu, std::uint32_t offset) const {
    const auto [collective, ranks, parts] = algorithm_.shape;
    const std::uint32_t from = (keyed_by_destination(collective) ? gpu * parts : 0) + offset % parts;
    if (!reduces(collective)) return input(keyed_by_source(collective) ? offset / parts : *algorithm_.root, from);
    std::uint64_t sum = 0;
    for (std::uint32_t rank = 0; rank < ranks; ++rank) sum += input(rank, from);
    return sum;
  }

  std::uint64_t& at(std::uint32_t gpu, Place place) { return memory_[algorithm_.shape.address(gpu, place, in_place_)]; }
  [[nodiscard]] const ThreadBlock& block_of(Thread thread) const {
    return algorithm_.gpus[thread[0]].blocks[thread[1]];
  }

  const Step* ready(Thread thread) {
    if (done_[thread] == block_of(thread).steps.size()) return nullptr;
    const Step& step = block_of(thread).steps[done_[thread]];
    return step.awaited_block == kNone || done_[{thread[0], step.awaited_block}] > step.awaited_step ? &step : nullptr;
  }

  bool advance(Thread thread) {
    const Step* step = ready(thread);
    if (step == nullptr || step->type->receives) return false;
    if (step->type->sends) return send(thread, *step);
    for (std::uint32_t chunk = 0; chunk < step->count; ++chunk) {
      const std::uint64_t kept = step->type == &kReduce ? at(thread[0], step->target + chunk) : 0;
      at(thread[0], step->target + chunk) = kept + at(thread[0], step->source + chunk);
    }
    return ++done_[thread] > 0;
  }

  bool send(Thread thread, const Step& step) {
    const ThreadBlock& block = block_of(thread);
    Thread other{block.send_peer, 0};
    while (block_of(other).receive_peer != thread[0] || block_of(other).channel != block.channel) ++other[1];
    const Step* receive = ready(other);
    if (receive == nullptr || !receive->type->receives) return false;
    for (std::uint32_t chunk = 0; chunk < step.count; ++chunk) {
      const std::uint64_t kept = receive->type->reads ? at(other[0], receive->source + chunk) : 0;
      at(other[0], receive->target + chunk) = kept + at(thread[0], step.source + chunk);
    }
    ++done_[other];
    return ++done_[thread] > 0;
  }

  const Algorithm& algorithm_;
  bool in_place_;
  std::vector<Thread> threads_;
  std::map<Thread, std::size_t> done_;
  std::map<std::uint64_t, std::uint64_t> memory_;
};

inline void expect_runs(const std::string& text, Random& random) {
  const document::Xml xml(text);
  const Algorithm algorithm = parse(xml);
  expect_within_limits(algorithm);
  if (algorithm.in_place) Runtime(algorithm, true).expect_right(random);
  if (algorithm.out_of_place) Runtime(algorithm, false).expect_right(random);
}

}  // namespace shunt::schedule::msccl
