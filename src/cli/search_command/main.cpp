// The command line of `shunt search`, for which `shunt` starts this program.
#include "fabric/rates.hpp"
#include "offline/topo_words.hpp"
#include "search_command/command.hpp"
#include "terminal/offline_commands.hpp"
#include "terminal/parsing.hpp"

namespace shunt::cli {
namespace {

/// Such as "1500000", "$1,500,000" or "1.5M".
double parse_dollars(const std::string& word) {
  std::string digits = to_lower(word.substr(word.starts_with('$') ? 1 : 0));
  for (std::size_t end = std::min(digits.find('.'), digits.size()); end > 4 && digits[end - 4] == ','; end -= 4) {
    digits.erase(end - 4, 1);
  }
  const double unit = digits.ends_with('k') ? 1e3 : digits.ends_with('m') ? 1e6 : 1;
  if (unit > 1) digits.pop_back();
  const double dollars = parse_number(digits).value_or(-1) * unit;
  if (!(dollars >= 0 && dollars <= 1e18)) refuse("'{}' is not an amount such as 1500000 or 1.5M", word);
  return dollars;
}

void add_problem(CLI::App& command, SearchOptions& options) {
  const auto as_given = [](const std::string& word) { return word; };
  add_whole(command, "--gpus", options.space.gpus, "How many; required without --from", 2, search::kMostGpus);
  command.add_option("--workload", options.workload, "A workload file, or one of " + join(workload::example_names()))
      ->type_name("NAME|FILE")
      ->capture_default_str();
  add_parsed(command, "--prices", options.prices, as_given, "Your prices; the defaults are assumptions")
      ->type_name("FILE");
  add_parsed(command, "--from", options.existing, as_given, "Rewire or grow this fabric; changed cables are the cost")
      ->type_name("FABRIC");
  add_parsed(command, "--routing", options.spreading, sim::parse_spreading, "How switches use equal paths")
      ->type_name("ecmp|spray")
      ->default_str("ecmp");
}

void add_hardware(CLI::App& command, SearchOptions& options) {
  constexpr int kMostPorts = 1 << 16;
  search::Space& space = options.space;
  const auto add_rate = [&](const char* name, double& rate, const char* help) {
    add_parsed(command, name, rate, parse_live_rate, help)->type_name("RATE")->default_str(fmt::format("{}", rate));
  };
  add_whole(command, "--gpus-per-host", options.gpus_per_host, "GPUs on a host [8, or as in --from]", 1, 1 << 10);
  add_parsed(command, "--nvlink", options.nvlink, fabric::parse_rate, "From a GPU, or 0 [450, or as in --from]")
      ->type_name("RATE");
  add_count(command, "--switch-ports", space.limits.of_switch.ports, "The most ports of a switch", 0, kMostPorts);
  add_rate("--switch-rate", space.limits.of_switch.gbytes_per_s, "The most of all its ports together");
  add_count(command, "--gpu-ports", space.limits.of_gpu.ports, "The most network ports of a GPU", 0, kMostPorts);
  add_rate("--gpu-rate", space.limits.of_gpu.gbytes_per_s, "The most of all its ports together");
  add_rate("--slowest-port", space.slowest_port, "Every cable has a multiple of this rate");
  add_rate("--fastest-port", space.fastest_port, "No cable is faster");
  add_parsed(command, "--max-cost", space.max_cost, parse_dollars, "The most for the whole network")
      ->type_name("DOLLARS");
  command.add_flag("--survive-switch-loss", options.must_survive_switch_loss,
                   "Keep only networks in which the loss of a switch cuts off no GPU");
}

void add_method(CLI::App& command, SearchOptions& options) {
  search::Method& method = options.method;
  add_count(command, "--candidates", method.candidates, "Designs to score in stage one", 1, 2'000'000);
  add_count(command, "--population", method.population, "Candidates in a generation", 4, 4096);
  add_count(command, "--finalists", method.finalists, "Designs to simulate in stage two", 1, 10'000);
  add_count(command, "--seed", method.seed, "Of the search's choices", 0);
  command.add_flag("--random", method.is_random, "Draw every candidate at random, for comparison");
  add_whole(command, "--threads", options.threads, "Of each process [all cores]", 1, 4096);
}

int run_command(std::vector<std::string> words) {
  CLI::App app("", "shunt");
  set_conventions(app);
  CLI::App& command = *app.add_subcommand(kSearchCommand.name, kSearchCommand.summary);
  SearchOptions options;
  command.add_option("-o,--output", options.folder, "For the results and the checkpoint; required")
      ->type_name("FOLDER")
      ->required();
  add_problem(command, options);
  add_hardware(command, options);
  add_method(command, options);
  command.add_flag("--json", options.json, "Print one JSON document");
  command.footer(
      "A rate is in GB/s, or has a unit as in 400Gbit. To resume a search, give the same command again.\n"
      "Under mpirun its processes share the work.");
  command.callback([&options] {
    require(options.space.gpus > 0 || options.existing, "search needs --gpus or --from");
    require(!options.folder.empty(), "--output needs a folder's name");
  });
  if (const std::optional<int> status = parse_words(app, std::move(words))) return *status;
  return run_search(options);
}

}  // namespace
}  // namespace shunt::cli

int main(int count, char** words) { return shunt::cli::run_main(count, words, shunt::cli::run_command); }
