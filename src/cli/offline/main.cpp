// The commands that work on files. `shunt` starts this program for them, because it holds the solver and its own copy
// of the protobuf code, neither of which may share a process with libshunt.so.
#include "offline/topo_arguments.hpp"
#include "offline/verify.hpp"
#include "terminal/offline_commands.hpp"
#include "terminal/parsing.hpp"

namespace shunt::cli {
namespace {

void add_verify(CLI::App& app, VerifyOptions& options) {
  CLI::App& command = *app.get_subcommand("verify");
  CLI::Option* files = command.add_option("SCHEDULE", options.paths, "Schedule files, binary or JSON")->take_all();
  command.add_option("-o,--output", options.output, "Write the schedule: JSON if FILE ends in .json, else binary")
      ->type_name("FILE");
  command.add_flag("--json", options.json, "Print one JSON document");
  CLI::Option* builtin = command.add_option("--builtin", options.builtin, "Use an algorithm that `shunt info` lists");
  CLI::Option* ranks = add_count(command, "--ranks", options.shape.ranks, "Ranks in all", 1)->default_str("");
  builtin->type_name("ALGORITHM")->excludes(files)->needs(ranks);
  for (CLI::Option* shape : {
           ranks,
           add_parsed(command, "--collective", options.collective, parse_collective, "What the schedule carries out")
               ->default_str("all_reduce"),
           add_count(command, "--ranks-per-host", options.shape.ranks_per_host, "Consecutive ranks on a host", 1),
           add_count(command, "--rails", options.shape.rails, "NICs of each host", 1),
           add_parsed(command, "--owner-shares", options.shape.owner_shares, parse_shares,
                      "How much each rank reduces in a direct all_reduce, such as 3,3,0,2"),
       }) {
    shape->needs(builtin);
  }
  command.callback([&options] {
    require(!options.paths.empty() || !options.builtin.empty(), "verify needs a schedule file or --builtin");
    require(options.output.empty() || options.paths.size() <= 1, "--output takes one schedule");
  });
}

int run_command(std::vector<std::string> words) {
  CLI::App app("", "shunt");
  set_conventions(app);
  for (const auto& [name, summary] : kOfflineCommands) app.add_subcommand(name, summary);
  VerifyOptions verify_options;
  add_verify(app, verify_options);
  std::function<int()> action;
  add_topo(*app.get_subcommand("topo"), action);
  if (const std::optional<int> status = parse_words(app, std::move(words))) return *status;
  return action ? action() : verify(verify_options);
}

}  // namespace
}  // namespace shunt::cli

int main(int count, char** words) { return shunt::cli::run_main(count, words, shunt::cli::run_command); }
