#pragma once

#include <cstdint>
#include <vector>

#include "fabric/paths.hpp"

namespace shunt::sim {

using fabric::kNever;
inline constexpr std::uint32_t kNone = ~std::uint32_t{0};

/// A time for each of some numbered things: a heap whose entries can be moved.
class Agenda {
 public:
  [[nodiscard]] double first_time() const { return heap_.empty() ? kNever : heap_.front().time; }
  [[nodiscard]] std::uint32_t first() const { return heap_.front().thing; }

  /// kNever takes the thing off.
  void set(std::uint32_t thing, double time) {
    if (thing >= places_.size()) places_.resize(thing + 1, kNone);
    const std::uint32_t place = places_[thing];
    if (time != kNever) {
      if (place == kNone) heap_.emplace_back();
      sift(place == kNone ? heap_.size() - 1 : place, {time, thing});
    } else if (place != kNone) {
      const Entry last = heap_.back();
      heap_.pop_back();
      places_[thing] = kNone;
      if (last.thing != thing) sift(place, last);
    }
  }

 private:
  struct Entry {
    double time;
    std::uint32_t thing;
  };

  void put(std::size_t place, const Entry& entry) {
    heap_[place] = entry;
    places_[entry.thing] = place;
  }

  void sift(std::size_t place, const Entry& entry) {
    for (; place > 0 && entry.time < heap_[(place - 1) / 2].time; place = (place - 1) / 2) {
      put(place, heap_[(place - 1) / 2]);
    }
    for (std::size_t child = 2 * place + 1; child < heap_.size(); place = child, child = 2 * place + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1].time < heap_[child].time) ++child;
      if (heap_[child].time >= entry.time) break;
      put(place, heap_[child]);
    }
    put(place, entry);
  }

  std::vector<Entry> heap_;
  std::vector<std::uint32_t> places_;
};

}  // namespace shunt::sim
