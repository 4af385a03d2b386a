#pragma once

#include <array>
#include <cstdint>

#include "exec/routine.hpp"
#include "runtime/catalog.hpp"

namespace shunt::runtime {

/// All that was decided for a call, which holds for the next of its shape under the same plan.
struct Habit {
  /// A call's arguments but for its buffers. No call has the default one.
  struct Shape {
    static Shape of(const Operation& operation) {
      const auto byte = [](auto value, int index) {
        return std::uint64_t{static_cast<std::uint8_t>(value)} << 8 * index;
      };
      return {operation.count, byte(operation.collective, 4) | byte(operation.type, 5) |
                                   byte(operation.reduction.op, 6) | static_cast<std::uint32_t>(operation.peer)};
    }
    bool operator==(const Shape&) const = default;

    std::uint64_t count = 0;
    std::uint64_t rest = ~std::uint64_t{0};
  };

  EntryPointer entry;
  Occasion occasion{};
  exec::Call call;
  bool has_routine = false;
  exec::Routine routine;
};

/// The habits of the latest shapes. A training step repeats a few, and choosing anew costs more than a small call.
class Habits {
 public:
  /// Null if the shape is new.
  Habit* find(const Habit::Shape& shape) {
    for (std::size_t slot = 0; slot < shapes_.size(); ++slot) {
      if (shapes_[slot] == shape) return &habits_[slot];
    }
    return nullptr;
  }

  /// A habit to overwrite. With `keeps` it is the oldest, and otherwise one that is never found.
  Habit& take(bool keeps) {
    const std::size_t slot = keeps ? next_++ % shapes_.size() : shapes_.size();
    if (keeps) shapes_[slot] = {};
    habits_[slot].occasion.slot = slot;
    return habits_[slot];
  }
  void keep(const Habit& habit, const Habit::Shape& shape) { shapes_[habit.occasion.slot] = shape; }

  /// Also lets go of their schedules.
  void forget() {
    shapes_ = {};
    next_ = 0;
    for (Habit& habit : habits_) habit.entry.reset();
  }

 private:
  std::array<Habit::Shape, Occasion::kHostSlots - 1> shapes_;
  std::array<Habit, Occasion::kHostSlots> habits_;
  std::size_t next_ = 0;
};

}  // namespace shunt::runtime
