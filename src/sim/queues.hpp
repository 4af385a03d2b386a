#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "sim/agenda.hpp"

namespace shunt::sim {

/// Where one queue's items lie in a Queues.
struct Queue {
  std::uint32_t head = kNone;
  std::uint32_t tail = kNone;

  [[nodiscard]] bool empty() const { return head == kNone; }
};

/// Storage for millions of queues, most of them empty. An item keeps its index until it is popped.
template <typename Item>
class Queues {
 public:
  Item& operator[](std::uint32_t index) { return slots_[index].item; }
  const Item& operator[](std::uint32_t index) const { return slots_[index].item; }

  std::uint32_t push(Queue& queue, const Item& item) {
    if (free_ == kNone) {
      free_ = slots_.size();
      slots_.emplace_back();
    }
    const std::uint32_t index = std::exchange(free_, slots_[free_].next);
    slots_[index] = {item, kNone};
    (queue.empty() ? queue.head : slots_[queue.tail].next) = index;
    return queue.tail = index;
  }

  Item pop(Queue& queue) {
    const std::uint32_t index = std::exchange(queue.head, slots_[queue.head].next);
    slots_[index].next = std::exchange(free_, index);
    return slots_[index].item;
  }

 private:
  struct Slot {
    Item item{};
    std::uint32_t next = kNone;
  };

  std::vector<Slot> slots_;
  std::uint32_t free_ = kNone;
};

}  // namespace shunt::sim
