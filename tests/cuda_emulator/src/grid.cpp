// Schedules the blocks, warps and lanes of a grid.
#include <cstring>

#include "machine.hpp"
#include "weak_memory.hpp"

namespace emulator {
namespace {

using State = Path::State;

constexpr std::size_t kResidentBlocks = kMultiprocessors * kBlocksPerMultiprocessor;
constexpr int kLoopsPerTurn = 256;

/// Returns zeros unless a random order was asked for.
class Dice {
 public:
  std::size_t below(std::size_t bound) {
    if (!enabled_) return 0;
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return ((state_ ^ state_ >> 29) * 0xbf58476d1ce4e5b9U >> 33) % bound;
  }

 private:
  bool enabled_ = settings().random_order;
  Word state_ = settings().seed;
};

/// Lets other ranks have the processor while a grid only polls. It sleeps, because sched_yield would give a whole time
/// slice to any busy process.
class Pacer {
 public:
  void end_round(Grid& grid) {
    const bool polled = std::exchange(grid.polled, false);
    if (std::exchange(grid.progressed, false)) idle_rounds_ = 0;
    if (!polled || ++idle_rounds_ % kRoundsPerLook != 0) return;
    const Word now = nanoseconds();
    if (idle_rounds_ == kRoundsPerLook) idle_since_ = awake_since_ = now;
    if (now - awake_since_ < kSpinNanoseconds) return;
    const timespec pause{0, static_cast<long>(std::min((now - idle_since_) / 8, kMaxSleepNanoseconds))};
    nanosleep(&pause, nullptr);
    awake_since_ = nanoseconds();
  }

 private:
  static constexpr Word kRoundsPerLook = 4;
  static constexpr Word kSpinNanoseconds = 15'000;
  static constexpr Word kMaxSleepNanoseconds = 1'000'000;

  Word idle_rounds_ = 0;
  Word idle_since_ = 0;
  Word awake_since_ = 0;
};

LaneMask passing_guard(const Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Word* guard = warp.source(instruction.guard);
  LaneMask set = 0;
  for (const unsigned lane : EachLane{lanes}) set |= static_cast<LaneMask>(guard[lane] & 1) << lane;
  return instruction.guard_negated ? lanes & ~set : set;
}

/// A loop ends the turn if it polls, since what it waits for cannot happen meanwhile, or if it has run for long.
bool loop_yields(Warp& warp, int& loops) {
  if (std::exchange(warp.polled, false)) return true;
  if (++loops < kLoopsPerTurn) return false;
  warp.grid->progressed = true;
  return true;
}

/// Where the lanes that take a branch, nap or barrier go on.
Path follow(Warp& warp, const Instruction& instruction, Path path, int& loops) {
  if (instruction.control == Control::branch) {
    const bool yields = instruction.offset < path.position && loop_yields(warp, loops);
    return {static_cast<std::uint32_t>(instruction.offset), path.lanes, yields ? State::yielded : State::ready};
  }
  if (instruction.control == Control::exit) return {0, 0, State::yielded};
  if (instruction.control == Control::nap) warp.grid->polled = true;
  return {path.position, path.lanes, instruction.control == Control::nap ? State::yielded : State::at_barrier};
}

void add_path(Warp& warp, const Path& path) {
  if (path.lanes == 0) return;
  for (Path& other : warp.paths) {
    if (other.position != path.position || other.state != path.state) continue;
    other.lanes |= path.lanes;
    return;
  }
  warp.paths.push_back(path);
}

/// Runs a path until it stops, splits or reaches `limit`, and gives it back to the warp.
void run_path(Warp& warp, const Path& path, std::uint32_t limit, int& loops) {
  const Instruction* code = warp.grid->launch.kernel->code.data();
  const LaneMask lanes = path.lanes;
  std::uint32_t position = path.position;
  do {
    const Instruction& instruction = code[position++];
    const LaneMask active = instruction.guard == kNoGuard ? lanes : passing_guard(warp, instruction, lanes);
    if (active == 0) continue;
    if (instruction.handler != nullptr) {
      instruction.handler(warp, instruction, active);
      continue;
    }
    const Path taken = follow(warp, instruction, {position, active}, loops);
    if (active != lanes || taken.state != State::ready) {
      add_path(warp, {position, lanes & ~active});
      return add_path(warp, taken);
    }
    position = taken.position;
  } while (position < limit);
  add_path(warp, {position, lanes});
}

/// The path that is furthest behind runs first, which brings diverged lanes together again.
bool run_earliest_path(Warp& warp, int& loops) {
  Path* earliest = nullptr;
  std::uint32_t limit = UINT32_MAX;
  for (Path& path : warp.paths) {
    if (path.state != State::ready) continue;
    if (earliest != nullptr) limit = std::min(limit, std::max(path.position, earliest->position));
    if (earliest == nullptr || path.position < earliest->position) earliest = &path;
  }
  if (earliest == nullptr) return false;
  const Path path = std::exchange(*earliest, warp.paths.back());
  warp.paths.pop_back();
  run_path(warp, path, limit, loops);
  return true;
}

/// Returns whether any path was in that state.
bool make_ready(Warp& warp, State state) {
  bool found = false;
  for (Path& path : warp.paths) {
    if (path.state != state) continue;
    path.state = State::ready;
    found = true;
  }
  return found;
}

/// Returns false once all lanes have ended or wait at the barrier.
bool take_turn(Warp& warp) {
  for (int loops = 0; run_earliest_path(warp, loops);) {
  }
  return make_ready(warp, State::yielded);
}

class Block {
 public:
  void start(Grid& grid, unsigned index) {
    const Launch& launch = grid.launch;
    const Kernel& kernel = *launch.kernel;
    open_windows(launch);
    warps_.resize((launch.threads + kLanes - 1) / kLanes);
    reserve_registers(warps_.size() * kernel.register_words);
    for (unsigned number = 0; number < warps_.size(); ++number) {
      const unsigned first = number * kLanes;
      const auto lanes = static_cast<LaneMask>(low_bits(std::min(kLanes, launch.threads - first)));
      Word* registers = registers_.get() + number * kernel.register_words;
      warps_[number] = {registers, kernel.constants.data(), &grid, windows_, index, first, false, {{0, lanes}}};
    }
    running_ = low_bits(warps_.size());
  }

  /// Returns false when the block has ended. In random order, warps sit out turns so that others get ahead.
  bool take_turns(Dice& dice) {
    const bool alone = std::has_single_bit(running_);
    for (const unsigned number : EachLane{running_}) {
      if ((alone || dice.below(2) == 0) && !take_turn(warps_[number])) running_ &= ~(1U << number);
    }
    if (running_ == 0) leave_barrier();
    return running_ != 0;
  }

 private:
  void leave_barrier() {
    for (unsigned number = 0; number < warps_.size(); ++number) {
      if (make_ready(warps_[number], State::at_barrier)) running_ |= 1U << number;
    }
  }

  /// Not cleared, so that rows which a kernel never reaches cost no page.
  void reserve_registers(std::size_t words) {
    if (words <= register_words_) return;
    registers_ = std::make_unique_for_overwrite<Word[]>(words);
    register_words_ = words;
  }

  void open_windows(const Launch& launch) {
    const Kernel& kernel = *launch.kernel;
    shared_.assign(kernel.shared_bytes, std::byte{kFreshPoison});
    local_.assign(kernel.local_bytes * launch.threads, std::byte{kFreshPoison});
    open(Space::shared, shared_, true);
    open(Space::parameter, launch.parameters, false);
    open(Space::constant, kernel.constant_bytes, false);
    Region& local = open(Space::local, local_, true);
    local.size = local.thread_stride = kernel.local_bytes;
  }

  Region& open(Space space, const std::vector<std::byte>& bytes, bool is_writable) {
    return windows_[static_cast<int>(space)] = {.start = window_of(space),
                                                .size = bytes.size(),
                                                .bytes = const_cast<std::byte*>(bytes.data()),
                                                .is_writable = is_writable};
  }

  std::vector<Warp> warps_;
  std::uint32_t running_ = 0;  ///< The warps that have not reached the barrier or their end.
  Region windows_[4];
  std::vector<std::byte> shared_;
  std::vector<std::byte> local_;
  std::unique_ptr<Word[]> registers_;
  std::size_t register_words_ = 0;
};

/// One block starts in each round, so a large grid of short blocks needs the storage of only a few.
void run_blocks(Grid& grid, const std::atomic<cudaError_t>& device_error) {
  thread_local std::vector<std::unique_ptr<Block>> storage;
  thread_local Dice dice;
  Pacer pacer;
  const unsigned blocks = grid.launch.blocks;
  const std::size_t first_block = dice.below(blocks);
  std::size_t resident = 0;
  for (unsigned started = 0; (started < blocks || resident > 0) && device_error == cudaSuccess;) {
    if (started < blocks && resident < kResidentBlocks) {
      if (resident == storage.size()) storage.push_back(std::make_unique<Block>());
      storage[resident++]->start(grid, (first_block + started++) % blocks);
      grid.progressed = true;
    }
    for (std::size_t slot = 0; slot < resident; ++slot) {
      if (dice.below(4) == 3 || storage[slot]->take_turns(dice)) continue;
      std::swap(storage[slot], storage[--resident]);
    }
    pacer.end_round(grid);
  }
}

}  // namespace

void read_special(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto special = static_cast<Special>(instruction.variant);
  const Launch& launch = warp.grid->launch;
  const Word values[] = {
      warp.first_thread, launch.threads, warp.block, launch.blocks, 0, special == Special::timer ? nanoseconds() : 0};
  if (special == Special::timer) warp.note_poll();
  const bool counts_lanes = special == Special::thread || special == Special::lane;
  Word* result = warp.result(instruction.operands[0]);
  for (const unsigned lane : EachLane{lanes}) result[lane] = values[instruction.variant] + (counts_lanes ? lane : 0);
}

void run_grid(const Launch& launch, const std::atomic<cudaError_t>& device_error) {
  const auto weak_memory = settings().weak_memory ? std::make_unique<WeakMemory>(launch.device) : nullptr;
  Grid grid{launch, weak_memory.get()};
  run_blocks(grid, device_error);
  if (weak_memory) weak_memory->finish();
}

}  // namespace emulator
