#include "cli/verify.hpp"

#include <algorithm>
#include <fstream>
#include <optional>

#include "base/text.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"

namespace shunt::cli {
namespace {

struct Verdict {
  std::string source;
  std::optional<Schedule> schedule;  ///< Absent if it was refused.
  std::string error;
};

Verdict examine(const std::string& path) {
  try {
    return {path, Schedule::load(path), {}};
  } catch (const Error& error) {
    return {path, std::nullopt, error.what()};
  }
}

std::vector<Verdict> examine_all(const VerifyOptions& options) {
  if (!options.builtin.empty()) {
    return {{"built-in", Schedule::builtin(options.builtin, options.collective, options.shape), {}}};
  }
  std::vector<Verdict> verdicts;
  verdicts.reserve(options.paths.size());
  for (const std::string& path : options.paths) verdicts.push_back(examine(path));
  return verdicts;
}

void save(const Schedule& schedule, const std::string& path) {
  const std::string bytes = to_lower(path).ends_with(".json") ? schedule.to_json() : schedule.to_binary();
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) fail_system("write " + path);
}

std::string hash_text(const Schedule& schedule) { return fmt::format("{:016x}", schedule.hash()); }

Json to_json(const Verdict& verdict) {
  if (!verdict.schedule)
    return Json::object({{"source", verdict.source}, {"correct", false}, {"error", verdict.error}});
  const Schedule& schedule = *verdict.schedule;
  return Json::object({{"source", verdict.source},
                       {"correct", true},
                       {"name", schedule.name()},
                       {"hash", hash_text(schedule)},
                       {"collective", name_of(schedule.collective())},
                       {"ranks", schedule.ranks()},
                       {"same_bits", schedule.same_bits()}});
}

void print_correct(const std::string& source, const Schedule& schedule) {
  print_line("{}: correct: name {}, hash {}, collective {}, ranks {}, same_bits {}", source, schedule.name(),
             hash_text(schedule), name_of(schedule.collective()), schedule.ranks(), schedule.same_bits());
}

}  // namespace

int verify(const VerifyOptions& options) {
  const std::vector<Verdict> verdicts = examine_all(options);
  std::vector<Json> documents;
  for (const Verdict& verdict : verdicts) {
    if (verdict.schedule && !options.output.empty()) save(*verdict.schedule, options.output);
    if (!verdict.schedule) print_error("{}", verdict.error);
    if (verdict.schedule && !options.json) print_correct(verdict.source, *verdict.schedule);
    documents.push_back(to_json(verdict));
  }
  const bool correct =
      std::ranges::all_of(verdicts, [](const Verdict& verdict) { return verdict.schedule.has_value(); });
  if (options.json) print_line("{}", Json::object({{"correct", correct}, {"schedules", documents}}).text());
  return correct ? 0 : 1;
}

}  // namespace shunt::cli
