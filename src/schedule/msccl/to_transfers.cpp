// A reducing transfer overwrites its operand, so a chain of sums shares one *cell*, which later gets a value's number.
// An operand that is needed after its sum is saved in the same step, and one that several want is copied for each.
#include <algorithm>
#include <numeric>
#include <tuple>

#include "schedule/msccl/dataflow.hpp"

namespace shunt::schedule::msccl {
namespace {

struct Cell {
  std::uint32_t rank;
  std::uint32_t first_write = kNone;
  std::uint32_t free_from = 0;  ///< The first step that may overwrite it.
  std::uint32_t value = kNone;
};

struct Life {
  std::uint32_t claims = 0;  ///< The sums that would overwrite it, and the output.
  std::uint32_t ready = 0;   ///< The first step that can read it.
  std::uint32_t overwritten = kNone;
  std::uint32_t cell = kNone;
  std::uint32_t saved = kNone;
};

class Converter {
 public:
  explicit Converter(const Dataflow& dataflow) : dataflow_(dataflow), nodes_(dataflow.nodes), lives_(nodes_.size()) {}

  std::vector<Transfer> run() {
    find_steps();
    for (const std::uint32_t node : canonical_order()) emit(node);
    for (const auto& [rank, node] : dataflow_.outputs) close(rank, lives_[node]);
    std::ranges::stable_sort(transfers_, {}, &Transfer::step);
    number_values();
    return std::move(transfers_);
  }

 private:
  void find_steps() {
    for (const auto& [rank, node] : dataflow_.outputs) ++lives_[node].claims;
    for (const Node& node : nodes_) {
      if (node.is_sum()) ++lives_[node.operand].claims;
    }
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      if (node.is_input()) continue;
      std::uint32_t step = lives_[node.source].ready;
      if (node.is_sum()) {
        Life& operand = lives_[node.operand];
        step = std::max(step, operand.ready + (operand.claims > 1 ? 1 : 0));
        if (operand.claims == 1) operand.overwritten = step;
      }
      lives_[index].ready = step + 1;
    }
  }

  [[nodiscard]] std::vector<std::uint32_t> canonical_order() const {
    const std::vector<std::uint64_t> hashes = histories(dataflow_);
    std::vector<std::uint32_t> order(nodes_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::uint32_t index) {
      const Node& node = nodes_[index];
      return std::tuple(lives_[index].ready, node.is_input() ? 0 : nodes_[node.source].rank, node.rank, hashes[index]);
    });
    return order;
  }

  std::uint32_t add_cell(std::uint32_t rank) {
    cells_.push_back({rank});
    return cells_.size() - 1;
  }

  void move(std::uint32_t step, std::uint32_t from, std::uint32_t to, bool reduce) {
    transfers_.push_back({step, cells_[from].rank, cells_[to].rank, reduce, 0, from, to});
    cells_[from].free_from = std::max(cells_[from].free_from, step);
    cells_[to].free_from = std::max(cells_[to].free_from, step + 1);
    cells_[to].first_write = std::min(cells_[to].first_write, step);
  }

  std::uint32_t copy_of(std::uint32_t cell, std::uint32_t step) {
    const std::uint32_t copy = add_cell(cells_[cell].rank);
    move(step, cell, copy, false);
    return copy;
  }

  std::uint32_t cell_to_read(Life& life, std::uint32_t step) {
    if (step <= life.overwritten) return life.cell;
    if (life.saved == kNone) life.saved = copy_of(life.cell, life.overwritten);
    return life.saved;
  }

  void emit(std::uint32_t index) {
    const Node& node = nodes_[index];
    Life& life = lives_[index];
    if (node.is_sum()) {
      const Life& operand = lives_[node.operand];
      life.cell = operand.claims == 1 ? operand.cell : copy_of(operand.cell, operand.ready);
    } else {
      life.cell = add_cell(node.rank);
    }
    if (node.is_input()) {
      cells_[life.cell].value = 0;
      inputs_[node.rank] = life.cell;
    } else {
      move(life.ready - 1, cell_to_read(lives_[node.source], life.ready - 1), life.cell, node.is_sum());
    }
  }

  /// Brings a rank's result to value 0: from its first write if the input is done with by then, or else by a copy.
  void close(std::uint32_t rank, const Life& result) {
    const auto input = inputs_.find(rank);
    if (input == inputs_.end() || input->second == result.cell ||
        cells_[input->second].free_from <= cells_[result.cell].first_write) {
      cells_[result.cell].value = 0;
      return;
    }
    move(std::max(result.ready, cells_[input->second].free_from), result.cell, input->second, false);
  }

  void number_values() {
    std::map<std::uint32_t, std::uint32_t> used;
    for (Transfer& transfer : transfers_) {
      for (std::uint32_t* value : {&transfer.from_value, &transfer.to_value}) {
        Cell& cell = cells_[*value];
        if (cell.value == kNone) cell.value = ++used[cell.rank];
        *value = cell.value;
      }
    }
  }

  const Dataflow& dataflow_;
  const std::vector<Node>& nodes_;
  std::vector<Life> lives_;
  std::vector<Cell> cells_;
  std::map<std::uint32_t, std::uint32_t> inputs_;  ///< The cell of each rank's input.
  std::vector<Transfer> transfers_;                ///< With cells for values, until they are numbered.
};

}  // namespace

std::vector<Transfer> to_transfers(const Dataflow& dataflow) { return Converter(dataflow).run(); }

}  // namespace shunt::schedule::msccl
