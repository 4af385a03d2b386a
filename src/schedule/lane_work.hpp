// What one rank does on one lane, between the schedule's transfers and the program's instructions.
#pragma once

#include <cstdint>
#include <vector>

#include "schedule/model.hpp"
#include "wire/program.hpp"

namespace shunt::schedule {

/// This rank's end of one transfer.
struct Action {
  const Transfer* transfer;
  std::uint32_t step;  ///< Among the steps that the lane uses, so that gaps in the file's numbers cost nothing.
  std::uint32_t piece;
  std::uint32_t route;  ///< kNone for local work.
  bool ends_message = true;
  bool eager = false;  ///< As wire/program.hpp defines it.
};

struct PieceEnds {
  bool has_input;
  bool has_output;
};

struct LaneWork {
  std::vector<PieceEnds> pieces;
  std::vector<Action> sends;
  std::vector<Action> receives;  ///< With the local work.
};

/// Takes both lists in the order of the file, groups them into messages and sorts those into the global order.
void order_messages(LaneWork& work, const std::vector<wire::Route>& routes);

struct LaneCode {
  std::vector<wire::Instruction> sends;
  std::vector<wire::Instruction> receives;
  std::vector<wire::Scratch> scratch;
};

/// Gives each value of ordered work a place, and each instruction the waits that keep those places safe.
LaneCode assign_places(const LaneWork& work);

}  // namespace shunt::schedule
