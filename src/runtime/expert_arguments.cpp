#include "runtime/expert_arguments.hpp"

#include <array>

#include "base/fail.hpp"
#include "exec/expert_call.hpp"
#include "exec/gateways.hpp"
#include "wire/routing.hpp"

namespace shunt::runtime {
namespace {

/// Within these, tokens are counted in 32 bits, and no size overflows.
constexpr int kMostChoices = 1 << 10;
constexpr std::size_t kMostTokens = std::size_t{1} << 28;
constexpr std::size_t kWidestRow = std::size_t{1} << 24;

template <typename Item>
void require_array(const Item* array, bool is_needed, const char* name) {
  if (array == nullptr && is_needed) refuse("the {} are null", name);
  if (reinterpret_cast<std::uintptr_t>(array) % alignof(Item) != 0)
    refuse("the {} are not aligned to {}", name, alignof(Item));
}

void check_overlaps(const Operation& operation, std::uint32_t ranks) {
  struct Array {
    const void* start;
    std::size_t size;
    const char* name;
  };
  const ExpertArguments& exchange = operation.exchange;
  const std::size_t room = ranks * exchange.experts.capacity;
  const std::size_t tokens = std::min(operation.count, exchange.experts.capacity);
  const std::size_t top_k = exchange.experts.top_k;
  constexpr std::size_t kWritten = 5;
  const std::array<Array, 8> arrays{
      {{operation.output, room * exec::row_bytes_of(operation), "received rows"},
       {exchange.received_choices, room * top_k * sizeof(std::int64_t), "received choices"},
       {exchange.received_weights, room * top_k * sizeof(float), "received weights"},
       {exchange.received_counts, ranks * sizeof(std::int64_t), "received counts"},
       {exchange.routing.data(), exchange.routing.size(), "routing bytes"},
       {operation.input, tokens * exec::row_bytes_of(operation), "rows"},
       {exchange.choices, tokens * top_k * sizeof(std::int64_t), "choices"},
       {exchange.weights, tokens * top_k * sizeof(float), "weights"}}};
  const auto address = [](const Array& array) { return reinterpret_cast<std::uintptr_t>(array.start); };
  for (std::size_t index = 0; index < kWritten; ++index) {
    const Array& written = arrays[index];
    for (const Array& other : std::span(arrays).subspan(index + 1)) {
      if (written.start == nullptr || other.start == nullptr) continue;
      if (wire::overlap(address(written), written.size, address(other), other.size))
        refuse("the {} overlap the {}; what is received needs room for {} tokens", other.name, written.name, room);
    }
  }
}

void check_dispatch(const Operation& operation, std::uint32_t ranks) {
  const ExpertArguments& exchange = operation.exchange;
  require_array(static_cast<const std::byte*>(operation.input), operation.count > 0, "rows");
  require_array(exchange.choices, operation.count > 0, "choices");
  require_array(exchange.weights, false, "weights");
  require_array(static_cast<const std::byte*>(operation.output), true, "received rows");
  require_array(exchange.received_choices, true, "received choices");
  require_array(exchange.received_weights, false, "received weights");
  require_array(exchange.received_counts, true, "received counts");
  check_overlaps(operation, ranks);
}

}  // namespace

void check_experts(const Experts& experts, std::uint32_t ranks) {
  if (experts.count < 1 || experts.count % ranks != 0)
    refuse("{} experts cannot be shared evenly by {} ranks", experts.count, ranks);
  if (experts.top_k < 1 || experts.top_k > kMostChoices)
    refuse("top_k is {}, but must be from 1 to {}", experts.top_k, kMostChoices);
  if (experts.capacity < 1 || experts.capacity > kMostTokens / ranks)
    refuse("the capacity is {}, but must be from 1 to {}", experts.capacity, kMostTokens / ranks);
}

void check_expert_exchange(const Operation& operation, std::uint32_t ranks) {
  const ExpertArguments& exchange = operation.exchange;
  try {
    check_experts(exchange.experts, ranks);
    if (exchange.width < 1 || exchange.width > kWidestRow)
      refuse("the width is {}, but must be from 1 to {}", exchange.width, kWidestRow);
    require_array(reinterpret_cast<const std::uint64_t*>(exchange.routing.data()), true, "routing bytes");
    if (operation.collective == Collective::dispatch) return check_dispatch(operation, ranks);
    require_array(static_cast<const std::byte*>(operation.output), operation.count > 0, "output rows");
  } catch (const Error& error) {
    refuse("{}: {}", name_of(operation.collective), error.what());
  }
}

std::size_t routing_bytes(const Experts& experts, const std::vector<std::uint32_t>& host_of, std::uint32_t rank) {
  return wire::Routing::size_of(exec::Gateways(host_of, rank).parcels, experts.capacity);
}

void check_routing(const Operation& operation, const std::vector<std::uint32_t>& host_of, std::uint32_t rank) {
  const std::size_t needed = routing_bytes(operation.exchange.experts, host_of, rank);
  if (operation.exchange.routing.size() >= needed) return;
  refuse("{}: the routing has {} bytes, but rank {} needs {}", name_of(operation.collective),
         operation.exchange.routing.size(), rank, needed);
}

}  // namespace shunt::runtime
