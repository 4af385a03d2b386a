// The weak-memory mode: two levels of cache that are as lazy as PTX allows.
//
// Each block has a cache above one that its grid shares. A plain store stays in the block's cache until a release
// pushes it down: to the grid at device scope, to memory at system scope. A plain load keeps seeing its first value
// until an acquire of the matching scope. Atomic, relaxed and volatile accesses go to memory.
//
// A cache alone would miss a lacking acquire before the first load of an address. So device memory and the grid's
// cache record when a release changed each byte, and a byte changed after the reader's last acquire reads as poison.
// Host threads leave no such record, so a grid copies some mapped memory when it starts, and reads the copy until its
// first acquire.
#pragma once

#include <unordered_map>

#include "memory.hpp"
#include "program.hpp"

namespace emulator {

/// The bytes of one aligned access.
struct Place {
  const Region* region;
  std::byte* bytes;
  std::size_t size;
};

class WeakMemory {
 public:
  explicit WeakMemory(int device);

  const std::byte* load(unsigned block, const Place& place);
  void store(unsigned block, const Place& place, const std::byte* value);

  /// These surround an access that goes to memory, so that a thread sees its own accesses in order.
  void write_through(unsigned block, const Place& place);
  void refresh(unsigned block, const Place& place, const std::byte* value);

  void release(unsigned block, Scope scope);
  void acquire(unsigned block, Scope scope);
  /// An acquiring load that tells the block nothing new has no effect, or polling one flag would make up for a lacking
  /// acquire of another.
  void acquire_flag(unsigned block, Scope scope, const Place& place, Word value);
  /// Publishes everything, as the end of a kernel does.
  void finish();

 private:
  static constexpr std::size_t kLineBytes = 64;

  /// The masks have a bit for each byte.
  struct Line {
    alignas(16) std::byte bytes[kLineBytes];
    Word valid = 0;
    Word dirty = 0;
    Word released = 0;  ///< In the grid's cache, the bytes that release number `release` changed.
    Word release = 0;
    std::byte* home = nullptr;
    const Region* region = nullptr;
  };

  struct Cache {
    std::unordered_map<std::byte*, Line> lines;
    std::vector<Line*> dirty;

    Line& line_at(const Region* region, std::byte* bytes);
    void write(Line& line, const std::byte* bytes, Word mask);
    void forget_clean_bytes();
  };

  struct Sighting {
    Word value;
    Scope scope;
    Word news;
  };

  struct BlockCache : Cache {
    std::unordered_map<std::byte*, Sighting> flags;
    Word releases_seen = 0;
    Word news = 0;  ///< Counts the acquires that told the block something.
  };

  struct Snapshot {
    AllocationPointer allocation;
    std::vector<Word> words;
  };

  void fill(Line& line) const;
  void push_to_grid(Line& line);
  void invalidate(BlockCache& cache, Scope scope);
  static void publish(Line& line, Word time);

  std::unordered_map<unsigned, BlockCache> blocks_;
  Cache grid_;
  std::vector<Snapshot> snapshots_;
  Word acquired_at_;
  Word releases_ = 0;
};

}  // namespace emulator
