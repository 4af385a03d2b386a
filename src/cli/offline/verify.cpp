#include "offline/verify.hpp"

#include <algorithm>

#include "schedule/builtin.hpp"
#include "schedule/format.hpp"
#include "terminal/json.hpp"
#include "terminal/output.hpp"

namespace shunt::cli {
namespace {

struct Verdict {
  std::string source;
  std::shared_ptr<const schedule::Verified> schedule;  ///< Null if it was refused.
  std::string error;
};

Verdict examine(const std::string& path) {
  try {
    return {path, schedule::load(path), {}};
  } catch (const Error& error) {
    return {path, nullptr, error.what()};
  }
}

std::vector<Verdict> examine_all(const VerifyOptions& options) {
  if (!options.builtin.empty()) {
    return {{"built-in",
             schedule::Verified::make(schedule::make_builtin(
                 options.builtin, options.collective, schedule::place(options.shape), options.shape.owner_shares)),
             {}}};
  }
  std::vector<Verdict> verdicts;
  verdicts.reserve(options.paths.size());
  for (const std::string& path : options.paths) verdicts.push_back(examine(path));
  return verdicts;
}

std::string hash_text(const schedule::Verified& schedule) { return fmt::format("{:016x}", schedule.hash()); }

Json to_json(const Verdict& verdict) {
  if (!verdict.schedule)
    return Json::object({{"source", verdict.source}, {"correct", false}, {"error", verdict.error}});
  const schedule::Verified& schedule = *verdict.schedule;
  return Json::object({{"source", verdict.source},
                       {"correct", true},
                       {"name", schedule.model().name},
                       {"hash", hash_text(schedule)},
                       {"collective", name_of(schedule.model().collective)},
                       {"ranks", schedule.model().ranks},
                       {"same_bits", schedule.same_bits()}});
}

void print_correct(const std::string& source, const schedule::Verified& schedule) {
  print_line("{}: correct: name {}, hash {}, collective {}, ranks {}, same_bits {}", source, schedule.model().name,
             hash_text(schedule), name_of(schedule.model().collective), schedule.model().ranks, schedule.same_bits());
}

}  // namespace

int verify(const VerifyOptions& options) {
  const std::vector<Verdict> verdicts = examine_all(options);
  std::vector<Json> documents;
  for (const Verdict& verdict : verdicts) {
    if (verdict.schedule && !options.output.empty()) schedule::write_file(verdict.schedule->model(), options.output);
    if (!verdict.schedule) print_error("{}", verdict.error);
    if (verdict.schedule && !options.json) print_correct(verdict.source, *verdict.schedule);
    documents.push_back(to_json(verdict));
  }
  const bool correct =
      std::ranges::all_of(verdicts, [](const Verdict& verdict) { return verdict.schedule != nullptr; });
  if (options.json) print_line("{}", Json::object({{"correct", correct}, {"schedules", documents}}).text());
  return correct ? 0 : 1;
}

}  // namespace shunt::cli
