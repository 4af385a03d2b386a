#include "offline/sim_arguments.hpp"

#include <memory>

#include "offline/sim.hpp"
#include "terminal/parsing.hpp"
#include "workload/workload.hpp"

namespace shunt::cli {
namespace {

double parse_tolerance(std::string_view word) { return parse_percentage(word) / 100; }

void add_workload_options(CLI::App& command, SimOptions& options) {
  const auto as_given = [](const std::string& word) { return word; };
  CLI::Option* workload = add_parsed(command, "--workload", options.workload, as_given,
                                     "Run an iteration of a workload file, or of " + join(workload::example_names()));
  workload->type_name("NAME|FILE");
  for (const char* name : {"SCHEDULE", "--builtin", "--size", "--in-turn", "--tolerance"}) workload->excludes(name);
  add_parsed(command, "--routing", options.spreading, sim::parse_spreading,
             "How switches use equal paths [ecmp for a workload, and a schedule's own routes]")
      ->type_name("ecmp|spray");
  const auto parse_seed = [](const std::string& word) { return parse_count(word, 0); };
  add_parsed(command, "--seed", options.seed, parse_seed, "Of ECMP's hash")->type_name("N")->default_str("1");
}

}  // namespace

void add_sim(CLI::App& command, std::function<int()>& action) {
  const auto options = std::make_shared<SimOptions>();
  command.add_option("FABRIC", options->fabric, "A fabric file")->required();
  command.add_option("SCHEDULE", options->schedules, "Schedule files, each run as a communicator of its own")
      ->take_all();
  CLI::Option* builtin =
      add_repeated(command, "--builtin", options->builtins, "Run an algorithm that `shunt info` lists; repeatable")
          ->type_name("ALGORITHM");
  add_parsed(command, "--collective", options->collective, parse_collective, "What the built-ins carry out")
      ->default_str("all_reduce")
      ->needs(builtin);
  add_parsed(command, "--size", options->bytes, parse_size, "A rank's larger buffer, as in nccl-tests")
      ->type_name("BYTES")
      ->default_str("64M");
  add_repeated(command, "--fault", options->faults,
               "Change a rate, as in 0.2s:host1,rail0=10% (one way: host1->rail0); repeatable")
      ->type_name("TIME:LINKS=RATE");
  command.add_flag("--in-turn", options->in_turn, "Run the schedules one after the other, not together");
  add_parsed(command, "--tolerance", options->tolerance, parse_tolerance,
             "What a long call may lose by being simulated in fewer rounds")
      ->type_name("PERCENT")
      ->default_str("2%");
  add_workload_options(command, *options);
  add_count(command, "--links", options->links, "How many of the busiest links to list", 0);
  command.add_flag("--json", options->json, "Print one JSON document");
  command.callback([options, &action] {
    require(!options->schedules.empty() || !options->builtins.empty() || options->workload,
            "sim needs a schedule file or --builtin, or else --workload");
    action = [options] { return simulate(*options); };
  });
}

}  // namespace shunt::cli
