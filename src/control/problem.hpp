#pragma once

#include "control/messages.pb.h"
#include "shunt/error.hpp"

namespace shunt::control {

inline pb::Problem to_problem(const Error& error) {
  pb::Problem problem;
  problem.set_code(static_cast<int>(error.code()));
  problem.set_text(error.what());
  return problem;
}

inline Error to_error(const pb::Problem& problem) { return {static_cast<ErrorCode>(problem.code()), problem.text()}; }

}  // namespace shunt::control
