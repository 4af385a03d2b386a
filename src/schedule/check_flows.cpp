// A symbolic value is the exact set of ranks whose inputs it holds, with a hash of the tree of reductions that made it.
// The symmetry only renames ranks, so a proof of a flow as written holds for all its copies.
#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>

#include "base/hash.hpp"
#include "schedule/checks.hpp"
#include "schedule/collective.hpp"
#include "schedule/limits.hpp"

namespace shunt::schedule {
namespace {

/// An immutable set of positions, which is cheap to copy.
class Contributors {
 public:
  explicit Contributors(std::uint32_t position) : only_(position) {}

  [[nodiscard]] std::uint32_t size() const { return size_; }
  [[nodiscard]] bool contains(std::uint32_t position) const { return (word(position / 64) >> position % 64 & 1) != 0; }

  [[nodiscard]] std::optional<std::uint32_t> first_shared_with(const Contributors& other, std::uint32_t words) const {
    for (std::uint32_t index = 0; index < words; ++index) {
      if (const std::uint64_t both = word(index) & other.word(index)) return index * 64 + std::countr_zero(both);
    }
    return std::nullopt;
  }

  /// The sets must be disjoint.
  void add(const Contributors& other, std::uint32_t words) {
    auto bits = std::make_shared<std::vector<std::uint64_t>>(words);
    for (std::uint32_t index = 0; index < words; ++index) (*bits)[index] = word(index) | other.word(index);
    bits_ = std::move(bits);
    size_ += other.size_;
  }

 private:
  [[nodiscard]] std::uint64_t word(std::uint32_t index) const {
    if (bits_) return (*bits_)[index];
    return index == only_ / 64 ? std::uint64_t{1} << only_ % 64 : 0;
  }

  std::uint32_t only_;  ///< The one member, while there are no bits.
  std::uint32_t size_ = 1;
  std::shared_ptr<const std::vector<std::uint64_t>> bits_;
};

struct Value {
  Contributors contributors;
  std::uint64_t expression;
};

class FlowRun {
 public:
  FlowRun(const Model& model, const Flow& flow) : model_(model), flow_(flow), words_((model.ranks + 63) / 64) {}

  void execute() {
    std::vector<Transfer> transfers = flow_.transfers;
    std::ranges::stable_sort(transfers, {}, &Transfer::step);
    for (auto begin = transfers.begin(); begin != transfers.end();) {
      const auto end = std::ranges::upper_bound(begin, transfers.end(), begin->step, {}, &Transfer::step);
      located([&] { return fmt::format("step {}", begin->step); }, [&] { execute_step({begin, end}); });
      begin = end;
    }
  }

  /// Returns the outputs' expression, if they all have the same.
  [[nodiscard]] std::optional<std::uint64_t> check_outputs() const {
    std::optional<std::uint64_t> common = check_output(flow_.destination);
    for (std::uint32_t position = 1; position < model_.ranks && ends_everywhere(model_.collective); ++position) {
      if (check_output(position) != common) common.reset();
    }
    return common;
  }

 private:
  struct Slot {
    Value value;
    std::uint32_t step;  ///< Of the last write.
    bool copied;         ///< Whether that write replaced the value.
  };

  static std::uint32_t key(std::uint32_t position, std::uint32_t value) { return position * kMaxValues + value; }

  [[nodiscard]] std::optional<Value> find(std::uint32_t position, std::uint32_t value) const {
    if (const auto slot = slots_.find(key(position, value)); slot != slots_.end()) return slot->second.value;
    if (value != 0 || !has_input(model_.collective, flow_, position)) return std::nullopt;
    return Value{Contributors(position), position};
  }

  [[nodiscard]] Value read(std::uint32_t position, std::uint32_t value, std::string_view verb) const {
    std::optional<Value> found = find(position, value);
    if (!found) {
      refuse("{} {} its value {}, which no earlier step has written", describe_position(model_, position), verb, value);
    }
    return std::move(*found);
  }

  void execute_step(std::span<const Transfer> transfers) {
    std::vector<Value> carried;
    carried.reserve(transfers.size());
    for (const Transfer& transfer : transfers) carried.push_back(read(transfer.from, transfer.from_value, "reads"));
    for (std::size_t index = 0; index < transfers.size(); ++index) write(transfers[index], std::move(carried[index]));
  }

  void write(const Transfer& transfer, Value value) {
    const std::uint32_t target = key(transfer.to, transfer.to_value);
    const auto slot = slots_.find(target);
    const bool again = slot != slots_.end() && slot->second.step == transfer.step;
    if (again && (slot->second.copied || !transfer.reduce)) {
      refuse("race: a copy and another transfer both write value {} of {}", transfer.to_value,
             describe_position(model_, transfer.to));
    }
    if (transfer.reduce) reduce(value, transfer);
    // The order of several reductions in one step is open, so no other value can be known to have these bits.
    if (again) value.expression = hash_combine(hash_combine(value.expression, target), transfer.step);
    slots_.insert_or_assign(target, Slot{std::move(value), transfer.step, !transfer.reduce});
    check_limit(slots_.size(), kMaxValues, "values in one flow");
  }

  void reduce(Value& value, const Transfer& transfer) const {
    const Value own = read(transfer.to, transfer.to_value, "reduces into");
    if (const auto twice = value.contributors.first_shared_with(own.contributors, words_)) {
      refuse("{} adds the contribution of {} twice, in the transfer from {}", describe_position(model_, transfer.to),
             describe_position(model_, *twice), describe_position(model_, transfer.from));
    }
    value.contributors.add(own.contributors, words_);
    value.expression = name_sum(value.expression, own.expression);
  }

  /// Returns the output's expression.
  [[nodiscard]] std::uint64_t check_output(std::uint32_t position) const {
    const std::optional<Value> output = find(position, 0);
    if (!output) refuse("the output of {} is never written", describe_position(model_, position));
    if (reduces(model_.collective) && output->contributors.size() < model_.ranks) {
      std::uint32_t missing = 0;
      while (output->contributors.contains(missing)) ++missing;
      refuse("the output of {} lacks the contribution of {}", describe_position(model_, position),
             describe_position(model_, missing));
    }
    return output->expression;
  }

  const Model& model_;
  const Flow& flow_;
  std::uint32_t words_;
  std::unordered_map<std::uint32_t, Slot> slots_;
};

}  // namespace

std::uint64_t name_sum(std::uint64_t first, std::uint64_t second) {
  return hash_combine(std::min(first, second), std::max(first, second));
}

Additions check_flows(const Model& model) {
  Additions additions;
  for (std::size_t vt = 0; vt < model.vts.size(); ++vt) {
    for (std::size_t flow = 0; flow < model.vts[vt].flows.size(); ++flow) {
      located([&] { return fmt::format("VT {}, flow {}", vt, flow); },
              [&] {
                FlowRun run(model, model.vts[vt].flows[flow]);
                run.execute();
                const std::optional<std::uint64_t> order = run.check_outputs();
                if (!order) additions.same_bits = false;
                additions.order = (vt == 0 && flow == 0) || order == additions.order ? order : std::nullopt;
              });
    }
  }
  return additions;
}

}  // namespace shunt::schedule
