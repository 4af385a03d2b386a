#include "offline/verify.hpp"

#include <algorithm>
#include <optional>

#include "document/file.hpp"
#include "offline/draw_schedule.hpp"
#include "offline/files.hpp"
#include "offline/rating.hpp"
#include "schedule/builtin.hpp"
#include "schedule/format.hpp"
#include "schedule/routing.hpp"
#include "terminal/output.hpp"

namespace shunt::cli {
namespace {

struct Verdict {
  std::string source;
  std::shared_ptr<const schedule::Verified> schedule;  ///< Null if it was refused.
  std::string error;
  std::optional<Rating> rating;  ///< Alone, if there is a fabric to rate it on.
};

/// The one given, or else the certificate's. Null if there is neither.
const fabric::Fabric* fabric_for(const schedule::Model& model, const std::optional<fabric::Fabric>& given) {
  if (given) return &*given;
  return model.certificate ? &model.certificate->fabric : nullptr;
}

/// A schedule that does not fit the fabric is correct all the same.
void rate_on(const fabric::Fabric& fabric, Verdict& verdict) {
  const schedule::Model* model = &verdict.schedule->model();
  try {
    verdict.rating = rate({&model, 1}, fabric);
  } catch (const Error& error) {
    verdict.rating.reset();
    print_error("{}: it cannot run on that fabric: {}", verdict.source, error.what());
  }
}

template <typename Make>
Verdict examine(const std::string& source, const std::optional<fabric::Fabric>& given, Make make) {
  try {
    Verdict verdict{source, make()};
    const schedule::Model* model = &verdict.schedule->model();
    if (model->certificate) {
      verdict.rating = located([&] { return source; }, [&] { return rate({&model, 1}, model->certificate->fabric); });
    }
    if (given) rate_on(*given, verdict);
    return verdict;
  } catch (const Error& error) {
    return {source, nullptr, error.what()};
  }
}

std::vector<Verdict> examine_all(const VerifyOptions& options, const std::optional<fabric::Fabric>& given) {
  std::vector<Verdict> verdicts;
  if (!options.builtin.empty()) {
    const schedule::Model model = schedule::make_builtin(options.builtin, options.collective,
                                                         schedule::place(options.shape), options.shape.owner_shares);
    verdicts.push_back(examine("built-in", given, [&] { return schedule::Verified::make(model); }));
  }
  for (const std::string& path : options.paths)
    verdicts.push_back(examine(path, given, [&] { return schedule::load(path); }));
  return verdicts;
}

std::size_t tasks_solved_with(const schedule::Model& model) {
  return model.certificate ? model.certificate->tasks.size() : 1;
}

/// If the schedules are those of one problem of several collectives.
std::optional<Rating> rate_together(const std::vector<Verdict>& verdicts, const std::optional<fabric::Fabric>& given) {
  std::vector<const schedule::Model*> models;
  for (const Verdict& verdict : verdicts) {
    if (!verdict.rating) return std::nullopt;
    models.push_back(&verdict.schedule->model());
    if (!were_made_together(*models.front(), *models.back())) return std::nullopt;
  }
  if (models.size() == 1 || models.size() != tasks_solved_with(*models.front())) return std::nullopt;
  return rate(models, *fabric_for(*models.front(), given));
}

void draw(const schedule::Model& model, const VerifyOptions& options, const std::optional<fabric::Fabric>& given) {
  const fabric::Fabric* known = fabric_for(model, given);
  if (known == nullptr && options.builtin.empty())
    refuse("--draw needs --fabric for a schedule that has no certificate");
  const fabric::Fabric fabric = known != nullptr ? *known : schedule::nominal_fabric(schedule::place(options.shape));
  document::write_file(options.drawing, draw_schedule(model, fabric));
}

std::string hash_text(const schedule::Verified& schedule) { return fmt::format("{:016x}", schedule.hash()); }

Json to_json(const Verdict& verdict) {
  if (!verdict.schedule)
    return Json::object({{"source", verdict.source}, {"correct", false}, {"error", verdict.error}});
  const schedule::Model& model = verdict.schedule->model();
  std::vector<Json::Member> members{{"source", verdict.source},
                                    {"correct", true},
                                    {"name", model.name},
                                    {"hash", hash_text(*verdict.schedule)},
                                    {"collective", name_of(model.collective)},
                                    {"ranks", model.ranks},
                                    {"same_bits", verdict.schedule->same_bits()}};
  if (verdict.rating) std::ranges::copy(verdict.rating->members(), std::back_inserter(members));
  return Json::object(members);
}

void print_correct(const Verdict& verdict, bool is_rated_together) {
  const schedule::Model& model = verdict.schedule->model();
  print_line("{}: correct: name {}, hash {}, collective {}, ranks {}, same_bits {}", verdict.source, model.name,
             hash_text(*verdict.schedule), name_of(model.collective), model.ranks, verdict.schedule->same_bits());
  if (verdict.rating) print_line("  large messages: {}", verdict.rating->text());
  if (tasks_solved_with(model) > 1 && !is_rated_together) {
    print_line("  its bound is for {} collectives at once; verify their schedules together to see it",
               tasks_solved_with(model));
  }
}

}  // namespace

int verify(const VerifyOptions& options) {
  const std::optional<fabric::Fabric> given =
      options.fabric.empty() ? std::nullopt : std::optional(read_fabric(options.fabric));
  const std::vector<Verdict> verdicts = examine_all(options, given);
  const std::optional<Rating> together = rate_together(verdicts, given);
  std::vector<Json> documents;
  for (const Verdict& verdict : verdicts) {
    documents.push_back(to_json(verdict));
    if (!verdict.schedule) {
      print_error("{}", verdict.error);
      continue;
    }
    if (!options.output.empty()) write_schedule(verdict.schedule->model(), options.output);
    if (!options.drawing.empty()) draw(verdict.schedule->model(), options, given);
    if (!options.json) print_correct(verdict, together.has_value());
  }
  const bool correct =
      std::ranges::all_of(verdicts, [](const Verdict& verdict) { return verdict.schedule != nullptr; });
  if (options.json) {
    std::vector<Json::Member> members{{"correct", correct}, {"schedules", documents}};
    if (together) members.emplace_back("together", Json::object(together->members()));
    print_line("{}", Json::object(members).text());
  } else if (together) {
    print_line("all together: {}", together->text());
  }
  return correct ? 0 : 1;
}

}  // namespace shunt::cli
