// Loads, stores, atomics and fences.
#include <cstdio>

#include "machine.hpp"
#include "weak_memory.hpp"

namespace emulator {
namespace {

enum class Atomic : std::uint8_t { add, exchange, compare_and_swap, bit_and, bit_or, min, max };

/// Finds and checks the bytes that each lane of an instruction addresses.
class Addresses {
 public:
  Addresses(Warp& warp, const Instruction& instruction, Operand base, std::size_t size, bool writes)
      : warp_(warp), instruction_(instruction), bases_(warp.source(base)), size_(size), writes_(writes) {}

  [[gnu::always_inline]] Place of(unsigned lane) const {
    const Word address = bases_[lane] + instruction_.offset;
    const Region* region = address >> 63 != 0 ? warp_.windows + (address >> 56 & 3) : hint(address);
    if (region == nullptr || !region->holds(address, size_)) [[unlikely]] {
      region = look_up(address, lane);
    }
    if ((address & (size_ - 1)) != 0) fault(cudaErrorMisalignedAddress, "is misaligned", lane);
    if (writes_ && !region->is_writable) fault(cudaErrorIllegalAddress, "is to read-only memory", lane);
    const std::size_t offset = address - region->start + (warp_.first_thread + lane) * region->thread_stride;
    return {region, region->bytes + offset, size_};
  }

 private:
  [[nodiscard]] const Region*& hint(Word address) const {
    return warp_.grid->hints[(address >> 12 ^ address >> 20) % Grid::kHints];
  }

  [[gnu::noinline]] const Region* look_up(Word address, unsigned lane) const {
    Grid& grid = *warp_.grid;
    for (const AllocationPointer& known : grid.allocations) {
      if (known->holds(address, size_)) return hint(address) = known.get();
    }
    const AllocationPointer found = find_allocation(address);
    if (!found || !found->holds(address, size_)) fault(cudaErrorIllegalAddress, "is out of bounds", lane);
    if (!can_reach(grid.launch.device, *found)) {
      fault(cudaErrorIllegalAddress, "is to another device's memory, without peer access", lane);
    }
    return hint(address) = grid.allocations.emplace_back(found).get();
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fault(cudaError_t code, const char* reason, unsigned lane) const {
    const Launch& launch = warp_.grid->launch;
    char text[256];
    std::snprintf(text, sizeof text, ", PTX line %u, device %d, block %u, thread %u: a %s of %zu bytes at %#lx %s",
                  instruction_.line, launch.device, warp_.block, warp_.first_thread + lane, writes_ ? "store" : "load",
                  size_, bases_[lane] + instruction_.offset, reason);
    fail(code, launch.kernel->name + text);
  }

  Warp& warp_;
  const Instruction& instruction_;
  const Word* bases_;
  std::size_t size_;
  bool writes_;
};

template <typename Element>
Element* elements_at(const std::byte* bytes) {
  return reinterpret_cast<Element*>(const_cast<std::byte*>(bytes));
}

WeakMemory* cache_for(const Warp& warp, const Place& place) {
  return place.region->is_global ? warp.grid->weak_memory : nullptr;
}

void release(const Warp& warp, const Instruction& instruction) {
  if (!instruction.releases) return;
  if (warp.grid->weak_memory != nullptr) warp.grid->weak_memory->release(warp.block, instruction.scope);
  std::atomic_thread_fence(std::memory_order_release);
}

void acquire(const Warp& warp, const Instruction& instruction) {
  if (!instruction.acquires) return;
  std::atomic_thread_fence(std::memory_order_acquire);
  if (warp.grid->weak_memory != nullptr) warp.grid->weak_memory->acquire(warp.block, instruction.scope);
}

void fence(Warp& warp, const Instruction& instruction, LaneMask /*lanes*/) {
  release(warp, instruction);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  acquire(warp, instruction);
}

template <typename Element, unsigned kCount>
void load(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Addresses addresses(warp, instruction, instruction.operands[kCount], sizeof(Element) * kCount, false);
  const Word sign = instruction.type.sign();
  for (const unsigned lane : EachLane{lanes}) {
    const Place place = addresses.of(lane);
    WeakMemory* cache = cache_for(warp, place);
    const Element* elements = elements_at<Element>(cache != nullptr ? cache->load(warp.block, place) : place.bytes);
    for (unsigned index = 0; index < kCount; ++index) {
      warp.result(instruction.operands[index])[lane] =
          (__atomic_load_n(elements + index, __ATOMIC_RELAXED) ^ sign) - sign;
    }
  }
}

template <typename Element, unsigned kCount>
void store(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Addresses addresses(warp, instruction, instruction.operands[0], sizeof(Element) * kCount, true);
  for (const unsigned lane : EachLane{lanes}) {
    const Place place = addresses.of(lane);
    WeakMemory* cache = cache_for(warp, place);
    Element held[kCount];
    Element* elements = cache != nullptr ? held : elements_at<Element>(place.bytes);
    for (unsigned index = 0; index < kCount; ++index) {
      __atomic_store_n(elements + index, warp.source(instruction.operands[index + 1])[lane], __ATOMIC_RELAXED);
    }
    if (cache != nullptr) cache->store(warp.block, place, reinterpret_cast<const std::byte*>(held));
    if (place.region->is_global) warp.grid->progressed = true;
  }
}

template <typename Element>
void load_strong(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const unsigned count = instruction.results;
  const Addresses addresses(warp, instruction, instruction.operands[count], sizeof(Element) * count, false);
  for (const unsigned lane : EachLane{lanes}) {
    const Place place = addresses.of(lane);
    WeakMemory* cache = cache_for(warp, place);
    if (cache != nullptr) cache->write_through(warp.block, place);
    Element values[4] = {};
    for (unsigned index = 0; index < count; ++index) {
      values[index] = __atomic_load_n(elements_at<Element>(place.bytes) + index, __ATOMIC_ACQUIRE);
      warp.result(instruction.operands[index])[lane] = instruction.type.extend(values[index]);
    }
    if (cache != nullptr) cache->refresh(warp.block, place, reinterpret_cast<const std::byte*>(values));
    if (cache == nullptr || count > 1) {
      acquire(warp, instruction);
    } else if (instruction.acquires) {
      cache->acquire_flag(warp.block, instruction.scope, place, values[0]);
    }
  }
  warp.note_poll();
}

template <typename Element>
void store_strong(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const unsigned count = instruction.count - 1;
  const Addresses addresses(warp, instruction, instruction.operands[0], sizeof(Element) * count, true);
  release(warp, instruction);
  for (const unsigned lane : EachLane{lanes}) {
    const Place place = addresses.of(lane);
    WeakMemory* cache = cache_for(warp, place);
    if (cache != nullptr) cache->write_through(warp.block, place);
    Element values[4] = {};
    for (unsigned index = 0; index < count; ++index) {
      values[index] = warp.source(instruction.operands[index + 1])[lane];
      __atomic_store_n(elements_at<Element>(place.bytes) + index, values[index], __ATOMIC_RELAXED);
    }
    if (cache != nullptr) cache->refresh(warp.block, place, reinterpret_cast<const std::byte*>(values));
  }
  warp.grid->progressed = true;
}

Word updated(const Instruction& instruction, Word old, Word operand, Word replacement) {
  const Type type = instruction.type;
  switch (static_cast<Atomic>(instruction.variant)) {
    case Atomic::add:
      return old + operand;
    case Atomic::exchange:
      return operand;
    case Atomic::compare_and_swap:
      return type.rank(old) == type.rank(operand) ? replacement : old;
    case Atomic::bit_and:
      return old & operand;
    case Atomic::bit_or:
      return old | operand;
    case Atomic::min:
      return type.rank(old) < type.rank(operand) ? old : operand;
    default:
      return type.rank(old) > type.rank(operand) ? old : operand;
  }
}

template <typename Element>
void update(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Operand* sources = instruction.operands + instruction.results;
  const Addresses addresses(warp, instruction, sources[0], sizeof(Element), true);
  release(warp, instruction);
  for (const unsigned lane : EachLane{lanes}) {
    const Place place = addresses.of(lane);
    WeakMemory* cache = cache_for(warp, place);
    if (cache != nullptr) cache->write_through(warp.block, place);
    const std::atomic_ref<Element> word(*elements_at<Element>(place.bytes));
    Element old = word.load();
    Element value = 0;
    do {
      value = updated(instruction, old, warp.source(sources[1])[lane], warp.source(sources[2])[lane]);
    } while (!word.compare_exchange_weak(old, value));
    if (cache != nullptr) cache->refresh(warp.block, place, reinterpret_cast<const std::byte*>(&value));
    if (instruction.results != 0) warp.result(instruction.operands[0])[lane] = old;
    if (value != old) warp.grid->progressed = true;
  }
  acquire(warp, instruction);
  warp.note_poll();
}

template <typename Element>
Handler transfer_of(bool stores, bool is_strong, unsigned count) {
  if (is_strong) return stores ? store_strong<Element> : load_strong<Element>;
  if (stores) return count == 1 ? store<Element, 1> : count == 2 ? store<Element, 2> : store<Element, 4>;
  return count == 1 ? load<Element, 1> : count == 2 ? load<Element, 2> : load<Element, 4>;
}

void decode_ordering(Opcode& opcode, Instruction& instruction) {
  const bool both = opcode.take("acq_rel");
  instruction.acquires = both || opcode.take("acquire");
  instruction.releases = both || opcode.take("release");
  opcode.take_one_of({"relaxed", "weak"});
  instruction.scope = static_cast<Scope>(opcode.take_one_of({"cta", "gpu", "sys"}) + 1);
  if (opcode.take("volatile")) instruction.scope = Scope::system;
  opcode.take_one_of({"global", "shared", "local", "param", "const"});
  instruction.type = opcode.take_type();
}

bool decode_transfer(Opcode& opcode, Instruction& instruction, bool stores) {
  decode_ordering(opcode, instruction);
  opcode.take("nc");
  const unsigned count = opcode.take("v4") ? 4 : opcode.take("v2") ? 2 : 1;
  const bool is_strong = instruction.scope != Scope::none;
  const unsigned bits = instruction.type.bits;
  if (bits == 8) instruction.handler = transfer_of<std::uint8_t>(stores, is_strong, count);
  if (bits == 16) instruction.handler = transfer_of<std::uint16_t>(stores, is_strong, count);
  if (bits == 32) instruction.handler = transfer_of<std::uint32_t>(stores, is_strong, count);
  if (bits == 64) instruction.handler = transfer_of<std::uint64_t>(stores, is_strong, count);
  return bits >= 8 && instruction.count == count + 1 && instruction.results == (stores ? 0 : count);
}

bool decode_atomic(Opcode& opcode, Instruction& instruction) {
  decode_ordering(opcode, instruction);
  if (instruction.scope == Scope::none) instruction.scope = Scope::device;
  const int operation = opcode.take_one_of({"add", "exch", "cas", "and", "or", "min", "max"});
  instruction.variant = operation;
  instruction.handler = instruction.type.bits == 32 ? update<std::uint32_t> : update<std::uint64_t>;
  return operation >= 0 && instruction.type.bits >= 32 && !instruction.type.is_float() && instruction.results <= 1;
}

bool decode_fence(Opcode& opcode, Instruction& instruction) {
  opcode.take_one_of({"sc", "acq_rel"});
  instruction.scope =
      static_cast<Scope>(opcode.take_one_of({"cta", opcode.name() == "fence" ? "gpu" : "gl", "sys"}) + 1);
  instruction.acquires = instruction.releases = true;
  instruction.handler = fence;
  return instruction.scope != Scope::none;
}

}  // namespace

bool decode_access(Opcode& opcode, Instruction& instruction) {
  const std::string_view name = opcode.name();
  if (name == "ld" || name == "st") return decode_transfer(opcode, instruction, name == "st");
  if (name == "atom" || name == "red") return decode_atomic(opcode, instruction);
  return (name == "fence" || name == "membar") && decode_fence(opcode, instruction);
}

}  // namespace emulator
