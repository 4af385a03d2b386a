#include "workload/format.hpp"

#include <filesystem>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/file.hpp"
#include "document/json.hpp"
#include "document/unicode.hpp"
#include "workload/workload.pb.h"

namespace shunt::workload {
namespace {

class Inspector final : public document::Inspector {
 public:
  Inspector() : document::Inspector(kFormatVersion) {}

  void on_text(const google::protobuf::FieldDescriptor& field, std::string_view text) override {
    check_limit(text.size(), fabric::kMaxNameBytes, fmt::format("bytes in \"{}\"", field.name()));
    document::Inspector::on_text(field, text);
  }

  void on_entry(const google::protobuf::FieldDescriptor& field, std::size_t line) override {
    job_lines.push_back(line);
    check_limit(job_lines.size(), kMaxJobs, field.name());
  }

  void on_unknown(std::string_view key, std::size_t line) override {
    constexpr std::size_t kMostRemarks = 8;
    if (remarks.size() == kMostRemarks) return;
    remarks.push_back(
        fmt::format("line {}: \"{}\" is no field of a workload, and is skipped", line, document::excerpt(key)));
  }

  std::vector<std::size_t> job_lines;
  std::vector<std::string> remarks;
};

template <typename Choice>
Choice choose(std::string_view field, const std::string& word, std::initializer_list<Choice> choices) {
  std::vector<std::string> names;
  for (const Choice choice : choices) {
    if (document::same_word(word, name_of(choice))) return choice;
    names.emplace_back(name_of(choice));
  }
  refuse(R"("{}" cannot be "{}"; the choices are {})", field, document::excerpt(word), join(names));
}

Job job_like(const std::string& name) {
  std::vector<std::string> names = example_names();
  std::erase_if(names, [](const std::string& each) { return find_example(each)->jobs.size() > 1; });
  const std::optional<Workload> example = find_example(name);
  if (example && example->jobs.size() == 1) return example->jobs.front();
  refuse(R"("like" cannot be "{}"; the choices are {})", document::excerpt(name), join(names));
}

Job to_job(const proto::Job& entry, std::size_t index) {
  Job job = entry.like().empty() ? Job{.name = fmt::format("job{}", index)} : job_like(entry.like());
  if (!entry.name().empty()) job.name = entry.name();
  if (!entry.kind().empty()) job.kind = choose("kind", entry.kind(), {Kind::training, Kind::inference});
  if (!entry.placement().empty()) {
    job.placement =
        choose("placement", entry.placement(), {Placement::stages, Placement::pipelines, Placement::scattered});
  }
  for (const Count& count : counts_of_jobs()) {
    const google::protobuf::FieldDescriptor* field = proto::Job::descriptor()->FindFieldByName(count.name);
    if (!proto::Job::GetReflection()->HasField(entry, field)) continue;
    job.*count.member = proto::Job::GetReflection()->GetUInt32(entry, field);
    if (job.*count.member == 0) refuse("\"{}\" must be at least 1; leave it out for the default", count.name);
  }
  job.gpu_list.assign(entry.gpu_list().begin(), entry.gpu_list().end());
  check(job);
  return job;
}

Workload parse(std::string_view bytes, const fabric::Remark& remark) {
  proto::Workload message;
  Inspector inspector;
  document::parse_json(document::to_text(bytes), message, inspector);
  for (const std::string& text : inspector.remarks) {
    if (remark) remark(text);
  }
  Workload workload{message.name(), message.has_gpu_tflops() ? message.gpu_tflops() : kDefaultGpuTflops};
  for (const proto::Job& entry : message.jobs()) {
    const std::size_t index = workload.jobs.size();
    workload.jobs.push_back(located([&] { return fmt::format("line {}", inspector.job_lines[index]); },
                                    [&] { return to_job(entry, index); }));
  }
  check(workload);
  return workload;
}

}  // namespace

Workload decode(std::string_view bytes, const std::string& origin, const fabric::Remark& remark) {
  return located([&] { return origin; }, [&] { return parse(bytes, remark); });
}

Workload load(const std::string& name_or_path, const fabric::Remark& remark) {
  if (std::optional<Workload> example = find_example(name_or_path)) return std::move(*example);
  if (std::error_code error; !std::filesystem::exists(name_or_path, error) && !error) {
    refuse("the workload '{}' is neither a file nor one of {}", document::make_printable(name_or_path),
           join(example_names()));
  }
  return decode(document::read_file(name_or_path), name_or_path, remark);
}

}  // namespace shunt::workload
