#include "weak_memory.hpp"

#include <cstring>

namespace emulator {
namespace {

constexpr std::byte kRacePoison{0xdd};
constexpr std::size_t kSnapshotBytes = 256 << 10;
constexpr std::size_t kMaxSnapshots = 8;
constexpr Word kStampMask = 0xffff;

/// A stamp is this time, in units of 64 ns, above a mask of the bytes that were published.
Word stamp_time() { return nanoseconds() >> 6 << kStampedBytes; }

std::size_t offset_in_line(const Place& place) { return reinterpret_cast<Word>(place.bytes) % 64; }
Word mask_of(const Place& place) { return low_bits(place.size) << offset_in_line(place); }

/// Other threads and processes use the same memory meanwhile.
void read_words(Word* target, const std::byte* source, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    target[index] = __atomic_load_n(reinterpret_cast<const Word*>(source) + index, __ATOMIC_RELAXED);
  }
}

void copy_bytes(std::byte* target, const std::byte* source, Word mask) {
  while (mask != 0) {
    const int index = std::countr_zero(mask);
    const bool is_word = index % 8 == 0 && (mask >> index & 0xff) == 0xff;
    if (is_word) {
      std::memcpy(target + index, source + index, sizeof(Word));
    } else {
      target[index] = source[index];
    }
    mask &= ~(Word{is_word ? 0xffU : 1U} << index);
  }
}

/// Writing what is there already races with no reader on any hardware, so only changes are recorded.
Word differences(const std::byte* left, const std::byte* right, Word mask) {
  Word different = 0;
  for (; mask != 0; mask &= mask - 1) {
    const int index = std::countr_zero(mask);
    different |= Word{left[index] != right[index]} << index;
  }
  return different;
}

void poison(std::byte* bytes, Word mask) {
  for (; mask != 0; mask &= mask - 1) bytes[std::countr_zero(mask)] = kRacePoison;
}

}  // namespace

WeakMemory::Line& WeakMemory::Cache::line_at(const Region* region, std::byte* bytes) {
  std::byte* home = bytes - reinterpret_cast<Word>(bytes) % kLineBytes;
  Line& line = lines[home];
  line.home = home;
  line.region = region;
  return line;
}

void WeakMemory::Cache::write(Line& line, const std::byte* bytes, Word mask) {
  if (line.dirty == 0) dirty.push_back(&line);
  copy_bytes(line.bytes, bytes, mask);
  line.valid |= mask;
  line.dirty |= mask;
}

void WeakMemory::Cache::forget_clean_bytes() {
  std::erase_if(dirty, [](const Line* line) { return line->dirty == 0; });
  for (auto entry = lines.begin(); entry != lines.end();) {
    entry->second.valid = entry->second.dirty;
    entry = entry->second.valid == 0 ? lines.erase(entry) : std::next(entry);
  }
}

WeakMemory::WeakMemory(int device) : acquired_at_(stamp_time()) {
  for (const AllocationPointer& allocation : allocations_of(device)) {
    if (allocation->origin != Origin::host || snapshots_.size() == kMaxSnapshots) continue;
    std::vector<Word> words(round_up(std::min(allocation->size, kSnapshotBytes), kLineBytes) / sizeof(Word));
    read_words(words.data(), allocation->bytes, words.size());
    snapshots_.push_back({allocation, std::move(words)});
  }
}

void WeakMemory::fill(Line& line) const {
  const std::size_t offset = line.home - line.region->bytes;
  const std::byte* source = line.home;
  for (const Snapshot& snapshot : snapshots_) {
    if (snapshot.allocation.get() != line.region || offset >= kSnapshotBytes) continue;
    source = reinterpret_cast<const std::byte*>(snapshot.words.data()) + offset;
  }
  Word words[kLineBytes / sizeof(Word)];
  read_words(words, source, std::size(words));
  auto* bytes = reinterpret_cast<std::byte*>(words);
  for (std::size_t first = 0; line.region->stamps != nullptr && first < kLineBytes; first += kStampedBytes) {
    const Word stamp = __atomic_load_n(line.region->stamps + (offset + first) / kStampedBytes, __ATOMIC_RELAXED);
    if (static_cast<std::int64_t>((stamp & ~kStampMask) - acquired_at_) > 0) poison(bytes + first, stamp & kStampMask);
  }
  copy_bytes(line.bytes, bytes, ~line.valid);
  line.valid = ~Word{0};
}

void WeakMemory::publish(Line& line, Word time) {
  Word mask = differences(line.home, line.bytes, line.dirty);
  copy_bytes(line.home, line.bytes, std::exchange(line.dirty, 0));
  if (line.region->stamps == nullptr) return;
  for (Word* stamp = line.region->stamps + (line.home - line.region->bytes) / kStampedBytes; mask != 0; ++stamp) {
    if ((mask & kStampMask) != 0) __atomic_store_n(stamp, time | (mask & kStampMask), __ATOMIC_RELAXED);
    mask >>= kStampedBytes;
  }
}

const std::byte* WeakMemory::load(unsigned block, const Place& place) {
  BlockCache& cache = blocks_[block];
  Line& line = cache.line_at(place.region, place.bytes);
  if ((mask_of(place) & ~line.valid) != 0) {
    Line& below = grid_.line_at(place.region, place.bytes);
    if (~below.valid != 0) fill(below);
    copy_bytes(line.bytes, below.bytes, ~line.valid);
    if (below.release > cache.releases_seen) poison(line.bytes, below.released & ~line.valid);
    line.valid = ~Word{0};
  }
  return line.bytes + offset_in_line(place);
}

void WeakMemory::store(unsigned block, const Place& place, const std::byte* value) {
  std::byte bytes[kLineBytes];
  std::memcpy(bytes + offset_in_line(place), value, place.size);
  BlockCache& cache = blocks_[block];
  cache.write(cache.line_at(place.region, place.bytes), bytes, mask_of(place));
}

void WeakMemory::write_through(unsigned block, const Place& place) {
  for (Cache* cache : {&grid_, static_cast<Cache*>(&blocks_[block])}) {
    Line& line = cache->line_at(place.region, place.bytes);
    copy_bytes(line.home, line.bytes, line.dirty & mask_of(place));
    line.dirty &= ~mask_of(place);
  }
}

void WeakMemory::refresh(unsigned block, const Place& place, const std::byte* value) {
  BlockCache& own = blocks_[block];
  for (Cache* cache : {&grid_, static_cast<Cache*>(&own)}) {
    Line& line = cache->line_at(place.region, place.bytes);
    std::memcpy(line.bytes + offset_in_line(place), value, place.size);
    line.valid |= mask_of(place);
  }
  const auto flag = own.flags.find(place.bytes);
  if (flag != own.flags.end() && std::memcmp(&flag->second.value, value, std::min(place.size, sizeof(Word))) != 0) {
    own.flags.erase(flag);
  }
}

void WeakMemory::push_to_grid(Line& line) {
  Line& below = grid_.line_at(line.region, line.home);
  const Word changed = differences(line.bytes, below.bytes, line.dirty & below.valid) |
                       differences(line.bytes, line.home, line.dirty & ~below.valid);
  if (changed != 0) {
    below.released = changed;
    below.release = releases_;
  }
  grid_.write(below, line.bytes, std::exchange(line.dirty, 0));
}

void WeakMemory::release(unsigned block, Scope scope) {
  if (scope < Scope::device) return;
  ++releases_;
  for (Line* line : std::exchange(blocks_[block].dirty, {})) {
    if (line->dirty != 0) push_to_grid(*line);
  }
  if (scope < Scope::system) return;
  const Word time = stamp_time();
  for (Line* line : std::exchange(grid_.dirty, {})) publish(*line, time);
}

void WeakMemory::invalidate(BlockCache& cache, Scope scope) {
  if (scope < Scope::device) return;
  cache.forget_clean_bytes();
  cache.releases_seen = releases_;
  if (scope < Scope::system) return;
  grid_.forget_clean_bytes();
  snapshots_.clear();
  acquired_at_ = stamp_time();
}

void WeakMemory::acquire(unsigned block, Scope scope) {
  BlockCache& cache = blocks_[block];
  ++cache.news;
  invalidate(cache, scope);
}

// After other news, an unchanged flag may have been reset and set again, so it counts once more.
void WeakMemory::acquire_flag(unsigned block, Scope scope, const Place& place, Word value) {
  BlockCache& cache = blocks_[block];
  const auto [flag, is_first] = cache.flags.try_emplace(place.bytes);
  Sighting& last = flag->second;
  if (is_first || last.value != value || last.scope < scope) ++cache.news;
  if (last.news == cache.news) return;
  last = {value, scope, cache.news};
  invalidate(cache, scope);
}

void WeakMemory::finish() {
  for (const auto& [block, cache] : blocks_) release(block, Scope::system);
}

}  // namespace emulator
