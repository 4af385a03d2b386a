// Linear-scan register allocation. A register's span runs from the first to the last instruction at which it is live.
#include "program.hpp"

namespace emulator {
namespace {

struct Span {
  std::size_t first = SIZE_MAX;
  std::size_t last = 0;

  void cover(std::size_t position) {
    if (position < first) first = position;
    if (position > last) last = position;
  }
};

using Positions = std::vector<std::size_t>;

bool ends_flow(const Instruction& instruction) {
  return instruction.guard == kNoGuard &&
         (instruction.control == Control::branch || instruction.control == Control::exit);
}

/// A guarded instruction may leave the old value.
bool overwrites(const Instruction& instruction, Operand name) {
  for (unsigned index = 0; index < instruction.results; ++index) {
    if (instruction.operands[index] == name) return instruction.guard == kNoGuard;
  }
  return false;
}

class Liveness {
 public:
  Liveness(const std::vector<Instruction>& code, std::size_t names)
      : code_(code), jumps_to_(code.size()), reads_(names), spans_(names), visitor_(code.size(), kConstant) {
    for (std::size_t position = 0; position < code.size(); ++position) note(code[position], position);
    for (Operand name = 0; name < names; ++name) trace(name);
  }

  [[nodiscard]] const Span& span(Operand name) const { return spans_[name]; }

 private:
  void note(const Instruction& instruction, std::size_t position) {
    if (instruction.control == Control::branch) jumps_to_[instruction.offset].push_back(position);
    if (instruction.guard < kConstant) reads_[instruction.guard].push_back(position);
    for (unsigned index = 0; index < instruction.count; ++index) {
      const Operand name = instruction.operands[index];
      if (name >= kConstant) continue;
      spans_[name].cover(position);
      if (index >= instruction.results) reads_[name].push_back(position);
    }
  }

  /// Walks back from the reads to the writes.
  void trace(Operand name) {
    for (Positions& pending = reads_[name]; !pending.empty();) {
      const std::size_t position = pending.back();
      pending.pop_back();
      if (std::exchange(visitor_[position], name) == name) continue;
      spans_[name].cover(position);
      for (const std::size_t jump : jumps_to_[position]) pending.push_back(jump);
      if (position > 0 && !ends_flow(code_[position - 1]) && !overwrites(code_[position - 1], name)) {
        pending.push_back(position - 1);
      }
    }
  }

  const std::vector<Instruction>& code_;
  std::vector<Positions> jumps_to_;
  std::vector<Positions> reads_;
  std::vector<Span> spans_;
  std::vector<Operand> visitor_;
};

/// A row is free only after its span's last instruction, so a result never lands on another register's value.
std::vector<Operand> assign_rows(Kernel& kernel, std::size_t names) {
  const Liveness liveness(kernel.code, names);
  std::vector<Positions> starting(kernel.code.size());
  std::vector<Positions> ending(kernel.code.size());
  for (Operand name = 0; name < names; ++name) {
    if (liveness.span(name).first == SIZE_MAX) continue;
    starting[liveness.span(name).first].push_back(name);
    ending[liveness.span(name).last].push_back(name);
  }
  std::vector<Operand> rows(names);
  std::vector<Operand> free;
  for (std::size_t position = 0; position < kernel.code.size(); ++position) {
    for (const std::size_t name : starting[position]) {
      if (free.empty()) free.push_back(std::exchange(kernel.register_words, kernel.register_words + kRowWords));
      rows[name] = free.back();
      free.pop_back();
    }
    for (const std::size_t name : ending[position]) free.push_back(rows[name]);
  }
  return rows;
}

}  // namespace

void allocate_registers(Kernel& kernel, std::size_t names) {
  const std::vector<Operand> rows = assign_rows(kernel, names);
  for (Instruction& instruction : kernel.code) {
    if (instruction.guard < kConstant) instruction.guard = rows[instruction.guard];
    for (Operand& operand : instruction.operands) {
      if (operand < kConstant) operand = rows[operand];
    }
  }
}

}  // namespace emulator
