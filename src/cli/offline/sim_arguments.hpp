#pragma once

#include <functional>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace shunt::cli {

/// Fills `shunt sim`. If a command line names it, `action` is set to carry it out and return the exit status.
void add_sim(CLI::App& command, std::function<int()>& action);

}  // namespace shunt::cli
