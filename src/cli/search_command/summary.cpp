// A search's result in words, as a table and as JSON.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "fabric/cabling.hpp"
#include "offline/report/units.hpp"
#include "search_command/outcome.hpp"
#include "terminal/json.hpp"
#include "terminal/output.hpp"

namespace shunt::cli {
namespace {

using search::Finalist;

fabric::Hardware hardware_of(const SearchOutcome& outcome, const Finalist& finalist) {
  return finalist.design ? fabric::count_hardware(*finalist.design)
                         : fabric::count_hardware(outcome.problem.existing->fabric());
}

/// Such as "16+8", layer by layer.
std::string show_switches(const SearchOutcome& outcome, const Finalist& finalist) {
  if (!finalist.design || finalist.design->layers.size() == 1) {
    return std::to_string(hardware_of(outcome, finalist).switches);
  }
  std::vector<std::string> counts;
  for (const fabric::Layer& layer : finalist.design->layers) counts.push_back(std::to_string(layer.nodes));
  counts.erase(counts.begin());
  return join(counts, "+");
}

void print_rows(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t cell = 0; cell < row.size(); ++cell) widths[cell] = std::max(widths[cell], row[cell].size());
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line = fmt::format("{:<{}}", row.front(), row.size() > 1 ? widths.front() : 0);
    for (std::size_t cell = 1; cell < row.size(); ++cell) line += fmt::format("  {:>{}}", row[cell], widths[cell]);
    print_line("{}", line);
  }
}

std::vector<Json::Member> members_of(const SearchOutcome& outcome, const Finalist& finalist) {
  const search::Figures& figures = finalist.figures;
  const fabric::Hardware hardware = hardware_of(outcome, finalist);
  return {{"name", finalist.name},
          {"dollars", figures.dollars},
          {"changed_cables", outcome.problem.existing ? Json(std::llround(figures.changed_cables)) : Json()},
          {"seconds", finalist.seconds},
          {"estimated_seconds", figures.estimated_seconds},
          {"all_gather_gbytes_per_s", figures.all_gather_gbytes_per_s},
          {"switch_loss", Json::object({{"mean_path_length", figures.path_length}, {"cut_part", figures.cut_part}})},
          {"switches", hardware.switches},
          {"cables", hardware.cables()}};
}

Json to_json(const SearchOutcome& outcome, const Finalist& finalist, bool has_fabric) {
  std::vector<Json::Member> members = members_of(outcome, finalist);
  members.emplace_back("design", finalist.design ? Json(path_of_design(outcome, finalist)) : Json());
  if (has_fabric) members.emplace_back("fabric", path_of_fabric(outcome, finalist));
  return Json::object(members);
}

Json to_json(const StageTime& time) {
  return Json::object({{"seconds", time.seconds}, {"cpu_seconds", time.cpu_seconds}});
}

Json to_json(const search::Convergence& state) {
  return Json::object({{"candidates", state.candidates},
                       {"pareto_size", state.pareto_size},
                       {"jaccard_distance", state.jaccard_distance},
                       {"hypervolume", state.hypervolume}});
}

}  // namespace

std::string show_dollars(double dollars) { return "$" + reporting::show_count(std::llround(std::min(dollars, 9e18))); }

std::string show_cost(const SearchOutcome& outcome, const Finalist& finalist) {
  if (!outcome.problem.existing) return show_dollars(finalist.figures.dollars);
  return reporting::show_count(std::llround(finalist.figures.changed_cables), "changed cable");
}

std::vector<std::string> list_headings(const SearchOutcome& outcome) {
  std::vector<std::string> headings{"network", "cost",       "iteration",  "switches",
                                    "cables",  "all-gather", "path, loss", "cut, loss"};
  if (outcome.problem.existing) headings.insert(headings.begin() + 1, "changed");
  return headings;
}

std::vector<std::string> list_cells(const SearchOutcome& outcome, const Finalist& finalist) {
  const search::Figures& figures = finalist.figures;
  std::vector<std::string> cells{finalist.name,
                                 show_dollars(figures.dollars),
                                 fmt::format("{:#.6g} s", finalist.seconds),
                                 show_switches(outcome, finalist),
                                 reporting::show_count(hardware_of(outcome, finalist).cables()),
                                 fmt::format("{:.4g} GB/s", figures.all_gather_gbytes_per_s),
                                 figures.path_length > 0 ? fmt::format("{:.2f}", figures.path_length) : "-",
                                 fmt::format("{:.1f}%", 100 * figures.cut_part)};
  if (outcome.problem.existing) {
    cells.insert(cells.begin() + 1, reporting::show_count(std::llround(figures.changed_cables)));
  }
  return cells;
}

std::string describe_task(const SearchOutcome& outcome) {
  const std::string& name = outcome.problem.plan.name;
  return fmt::format("{} on {} GPUs", name.empty() ? outcome.options.workload : name,
                     reporting::show_count(outcome.problem.space.gpus));
}

std::string describe_prices(const SearchOutcome& outcome) {
  if (outcome.options.prices)
    return "prices are from " + *outcome.options.prices + ", and any that it lacks are assumptions";
  return "prices are assumptions, not quotations; give your own with --prices";
}

void print_summary(const SearchOutcome& outcome) {
  const search::Result& result = outcome.result;
  print_line("{}: {} scored, {} in the Pareto set, {} simulated", describe_task(outcome),
             reporting::show_count(result.designs_assessed, "design"), result.history.back().pareto_size,
             result.finalists.size());
  std::vector<std::vector<std::string>> rows{list_headings(outcome)};
  for (const std::size_t index : result.front) {
    rows.push_back(list_cells(outcome, result.finalists[index]));
    if (index == result.knee) rows.back().front() += " (knee)";
  }
  if (!result.named.empty()) rows.push_back({"for comparison:"});
  for (const Finalist& named : result.named) rows.push_back(list_cells(outcome, named));
  print_rows(rows);
  print_line("times are simulated; {}", describe_prices(outcome));
  print_line("the knee is {}, and the report {}", path_of_fabric(outcome, result.finalists[result.knee]),
             path_of_page(outcome));
}

void print_json(const SearchOutcome& outcome) {
  const search::Result& result = outcome.result;
  const Json front =
      Json::array(result.front, [&](std::size_t at) { return to_json(outcome, result.finalists[at], true); });
  const Json finalists =
      Json::array(result.finalists, [&](const Finalist& each) { return to_json(outcome, each, false); });
  const Json named =
      Json::array(result.named, [&](const Finalist& each) { return Json::object(members_of(outcome, each)); });
  const Json history = Json::array(result.history, [](const search::Convergence& state) { return to_json(state); });
  const Json took =
      Json::object({{"stage_one", to_json(outcome.stage_one)}, {"stage_two", to_json(outcome.stage_two)}});
  const Json document = Json::object({{"gpus", outcome.problem.space.gpus},
                                      {"prices_are_assumed", !outcome.options.prices},
                                      {"designs_scored", result.designs_assessed},
                                      {"hypervolume", result.history.back().hypervolume},
                                      {"knee", to_json(outcome, result.finalists[result.knee], true)},
                                      {"front", front},
                                      {"named", named},
                                      {"finalists", finalists},
                                      {"convergence", history},
                                      {"report", path_of_page(outcome)},
                                      {"took", took}});
  print_line("{}", document.text());
}

}  // namespace shunt::cli
