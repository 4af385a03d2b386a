#pragma once

#include <functional>

namespace CLI {
class App;
}

namespace shunt::cli {

/// Adds the subcommands of `shunt topo`. Once the words are parsed, `action` carries out the one that they chose and
/// returns the exit status. It stays as it was if they chose another command.
void add_topo(CLI::App& topo, std::function<int()>& action);

}  // namespace shunt::cli
