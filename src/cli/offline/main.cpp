// The commands that work on files. `shunt` starts this program for them, because it holds the solver and its own copy
// of the protobuf code, neither of which may share a process with libshunt.so.
#include <filesystem>
#include <set>

#include "offline/report/report.hpp"
#include "offline/sim_arguments.hpp"
#include "offline/status.hpp"
#include "offline/synth.hpp"
#include "offline/topo_arguments.hpp"
#include "offline/tune.hpp"
#include "offline/verify.hpp"
#include "terminal/offline_commands.hpp"
#include "terminal/parsing.hpp"

namespace shunt::cli {
namespace {

void add_verify(CLI::App& app, VerifyOptions& options) {
  CLI::App& command = *app.get_subcommand("verify");
  CLI::Option* files = command.add_option("SCHEDULE", options.paths, "Files: binary, JSON or MSCCL XML")->take_all();
  command.add_option("-o,--output", options.output, "Write the schedule: .json, MSCCL .xml, or else binary")
      ->type_name("FILE");
  command.add_flag("--json", options.json, "Print one JSON document");
  command.add_option("--fabric", options.fabric, "Give the bandwidth on this fabric, not on the certificate's")
      ->type_name("FILE");
  command.add_option("--draw", options.drawing, "Draw the schedule's flows and link loads as SVG")->type_name("FILE");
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
    require(options.drawing.empty() || options.paths.size() <= 1, "--draw takes one schedule");
    require(options.output.empty() || options.paths.size() <= 1, "--output takes one schedule");
  });
}

void add_synth_tasks(CLI::App& command, SynthOptions& options) {
  const auto add_tasks = [&options](const std::vector<std::string>& words) {
    for (const std::string& word : words) options.tasks.push_back(parsed("--collective", parse_task, word));
  };
  command
      .add_option_function<std::vector<std::string>>(
          "-c,--collective", add_tasks, "all_gather, reduce_scatter, all_reduce, all_to_all, broadcast or reduce")
      ->type_name("NAME")
      ->take_all()
      ->allow_extra_args(false);
  const auto add_detail = [&](const std::string& name, const char* type, const char* help) {
    const auto store = [&options, name](const std::string& word) {
      parsed(
          "--" + name, [&](const std::string& value) { options.shared.set(name, value); }, word);
    };
    command.add_option_function<std::string>("--" + name, store, help)->type_name(type);
  };
  add_detail("size", "SIZE", "A rank's larger buffer, such as 64K, so that latency counts [large]");
  add_detail("root", "RANK", "Of a broadcast or reduce [0]");
  add_detail("gpus", "LIST", "The GPUs that take part, such as 0-7 or 0-24/8 [all]");
  add_detail("demand", "FILE", "A table of what each rank sends to each in an all_to_all");
}

void add_synth(CLI::App& app, SynthOptions& options) {
  CLI::App& command = *app.get_subcommand("synth");
  command.add_option("FABRIC", options.fabric, "A fabric file")->required();
  add_synth_tasks(command, options);
  add_repeated(command, "-o,--output", options.outputs, "Write the schedule: .json, MSCCL .xml, or else binary")
      ->type_name("FILE");
  add_repeated(command, "--from", options.start, "Change this schedule as little as will do")->type_name("FILE");
  add_parsed(command, "--budget", options.budget_seconds, parse_seconds, "End the search after this time")
      ->type_name("SECONDS");
  const auto parse_gap = [](std::string_view word) {
    const double percent = parse_number(word.substr(0, word.size() - (word.ends_with('%') ? 1 : 0))).value_or(-1);
    if (!(percent >= 0 && percent <= 90)) refuse("expected a percentage from 0 to 90, not '{}'", word);
    return percent / 100;
  };
  add_parsed(command, "--gap", options.gap, parse_gap, "End it this near the bound")
      ->type_name("PERCENT")
      ->default_str("0.5");
  command.add_flag("--vt-per-rail", options.vt_per_rail, "Give each rail an equal VT, so that a job can rebalance");
  command.add_flag("--deterministic", options.deterministic, "Add in the order of SHUNT_DETERMINISTIC");
  command.add_option("--for-process", options.job_process)->group("");
  command.add_option("--name", options.name, "The schedule's name [the fabric file's and the collective's]")
      ->type_name("NAME");
  command.add_flag("--json", options.json, "Print one JSON document");
  command.footer(
      "For collectives that run at once, repeat -c, -o and --from. Each may have details of its own:\n"
      "  -c all_gather:size=1G:gpus=0-7 -o a.pb -c all_reduce:size=256M:gpus=0,8 -o b.pb");
  command.callback([&options] {
    const std::size_t count = options.tasks.empty() ? options.start.size() : options.tasks.size();
    require(count > 0, "synth needs --collective or --from");
    require(options.outputs.empty() || options.outputs.size() == count, "give one --output for each collective");
    require(std::set(options.outputs.begin(), options.outputs.end()).size() == options.outputs.size(),
            "two collectives have the same --output");
    for (const std::string& output : options.outputs) {
      std::error_code absent;
      require(!std::filesystem::equivalent(output, options.fabric, absent), "--output would replace the fabric");
    }
    require(options.start.empty() || options.start.size() == count, "give one --from for each collective");
  });
}

void add_tune(CLI::App& app, TuneOptions& options) {
  CLI::App& command = *app.get_subcommand("tune");
  command.add_option("FILE", options.paths, "nccl-tests' output, fabrics or tables")->take_all()->required();
  command.add_option("-o,--output", options.output, "Write the table")->type_name("FILE");
  command.add_flag("--json", options.json, "Print the table as JSON");
}

void add_status(CLI::App& app, StatusOptions& options) {
  CLI::App& command = *app.get_subcommand("status");
  CLI::Option* records =
      command.add_option("RECORD", options.records, "Flight records, or their folders, in place of a running job")
          ->take_all();
  command.add_option("-c,--communicator", options.communicator, "Only the one whose name starts so")->type_name("NAME");
  add_count(command, "-p,--pid", options.pid, "Only those of this process and its descendants", 1)
      ->default_str("")
      ->excludes(records);
  CLI::Option* watch = command.add_flag("-w,--watch", options.watch, "Look again each second")->excludes(records);
  CLI::Option* json = command.add_flag("--json", options.json, "Print one JSON document; with --watch, one a line");
  command.add_flag("--metrics", options.metrics, "Print every rank's Prometheus metrics")->excludes(watch, json);
  command.add_option("--save", options.save, "Write all ranks' flight record, for `shunt report`")
      ->type_name("FILE")
      ->excludes(watch, json);
  command
      .add_option("--fabric", options.fabric, "Survey the network, which pauses the job briefly, and write its fabric")
      ->type_name("FILE")
      ->excludes(watch, json, records);
  command.footer(
      "Run it as the job's user, on any of its hosts. With no job there, it shows the latest failure's record.");
}

void add_report(CLI::App& app, reporting::ReportOptions& options) {
  CLI::App& command = *app.get_subcommand("report");
  command.add_option("INPUT", options.paths, "Flight records, their folders, or the output of `shunt bench --json`")
      ->take_all()
      ->required();
  command.add_option("-o,--output", options.page, "Write one self-contained HTML page")->type_name("FILE");
  command.add_option("--trace", options.trace, "Write a trace that Perfetto opens")->type_name("FILE");
  command.add_flag("--json", options.json, "Print the verdicts as one JSON document");
  command.callback([&options] {
    require(!options.page.empty() || !options.trace.empty(), "report needs --output or --trace");
    require(options.page != options.trace, "--output and --trace are the same file");
  });
}

int run_command(std::vector<std::string> words) {
  CLI::App app("", "shunt");
  set_conventions(app);
  for (const auto& [name, summary] : kOfflineCommands) app.add_subcommand(name, summary);
  VerifyOptions verify_options;
  add_verify(app, verify_options);
  SynthOptions synth_options;
  add_synth(app, synth_options);
  TuneOptions tune_options;
  add_tune(app, tune_options);
  StatusOptions status_options;
  add_status(app, status_options);
  reporting::ReportOptions report_options;
  add_report(app, report_options);
  std::function<int()> action;
  add_sim(*app.get_subcommand("sim"), action);
  add_topo(*app.get_subcommand("topo"), action);
  if (const std::optional<int> status = parse_words(app, std::move(words))) return *status;
  if (app.got_subcommand("synth")) return synthesise(synth_options);
  if (app.got_subcommand("status")) return show_status(status_options);
  if (app.got_subcommand("report")) return reporting::write_report(report_options);
  if (app.got_subcommand("tune")) return tune(tune_options);
  return action ? action() : verify(verify_options);
}

}  // namespace
}  // namespace shunt::cli

int main(int count, char** words) { return shunt::cli::run_main(count, words, shunt::cli::run_command); }
