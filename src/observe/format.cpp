#include "observe/format.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <map>

#include "base/fail.hpp"
#include "document/file.hpp"
#include "document/json.hpp"
#include "document/unicode.hpp"
#include "observe/archive.hpp"

namespace shunt::observe {
namespace {

using google::protobuf::FieldDescriptor;

constexpr std::size_t kMostEntries = 2'000'000;
constexpr std::uint32_t kMostRanks = 1 << 20;

class Limits final : public document::Inspector {
 public:
  Limits() : Inspector(kFormatVersion) {}

  void on_text(const FieldDescriptor& /*field*/, std::string_view /*text*/) override {}
  void on_entry(const FieldDescriptor& /*field*/, std::size_t /*line*/) override {
    check_limit(++entries_, kMostEntries, "entries");
  }

 private:
  std::size_t entries_ = 0;
};

void check_rank(const pb::Rank& rank, std::uint32_t size) {
  const auto check_number = [&](std::uint32_t number) {
    if (number >= size) refuse("it has rank {}, but its \"size\" is {}", number, size);
  };
  check_number(rank.rank());
  for (const pb::Wait& wait : rank.waits()) {
    for (const pb::Link& link : wait.links()) check_number(link.peer());
  }
  constexpr std::array<std::string_view, 5> kAbsences{"", "stopped", "frozen", "unreachable", "gone"};
  if (std::ranges::count(kAbsences, rank.absence()) == 0)
    refuse("\"{}\" is no kind of absence", document::excerpt(rank.absence()));
}

pb::Record parse_record(std::string_view bytes) {
  pb::Record given;
  Limits limits;
  document::parse_json(document::to_text(bytes), given, limits);
  if (given.job().empty() || given.ranks().empty()) refuse("it is no record of a job, which has \"job\" and \"ranks\"");
  check_limit(given.size(), kMostRanks, "ranks");
  for (const pb::Rank& rank : given.ranks()) check_rank(rank, given.size());
  sanitise(given);
  pb::Record ordered;
  merge(ordered, given);
  return ordered;
}

std::vector<std::string> files_in(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return {path};
  std::vector<std::string> files = list_records(path);
  if (files.empty()) refuse("{} holds no record", path);
  return files;
}

}  // namespace

pb::Record decode(std::string_view bytes, const std::string& origin) {
  return located([&] { return origin; }, [&] { return parse_record(bytes); });
}

std::string to_json(const pb::Record& record) { return document::print_json(record); }

std::vector<pb::Record> read_records(const std::vector<std::string>& paths) {
  std::map<std::string, pb::Record> by_job;
  for (const std::string& path : paths) {
    for (const std::string& file : files_in(path)) {
      const pb::Record part = decode(document::read_file(file), file);
      merge(by_job[part.job()], part);
    }
  }
  std::vector<pb::Record> records;
  records.reserve(by_job.size());
  for (auto& [job, record] : by_job) records.push_back(std::move(record));
  std::ranges::stable_sort(records, std::greater(), time_of);
  return records;
}

void merge(pb::Record& whole, const pb::Record& part) {
  whole.set_version(kFormatVersion);
  whole.set_job(part.job());
  whole.set_size(std::max(whole.size(), part.size()));
  auto& ranks = *whole.mutable_ranks();
  for (const pb::Rank& rank : part.ranks()) {
    const auto is_before = [&](const pb::Rank& known) { return known.rank() < rank.rank(); };
    const auto place = static_cast<int>(std::partition_point(ranks.begin(), ranks.end(), is_before) - ranks.begin());
    if (place == ranks.size() || ranks[place].rank() != rank.rank()) {
      *ranks.Add() = rank;
      std::rotate(ranks.pointer_begin() + place, ranks.pointer_end() - 1, ranks.pointer_end());
    } else if (rank.absence().empty() && rank.time() >= ranks[place].time()) {
      ranks[place] = rank;
    }
  }
}

void sanitise(google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->is_repeated()) {
      const int count = field->message_type() != nullptr ? reflection.FieldSize(message, field) : 0;
      for (int index = 0; index < count; ++index) sanitise(*reflection.MutableRepeatedMessage(&message, field, index));
    } else if (field->message_type() != nullptr) {
      sanitise(*reflection.MutableMessage(&message, field));
    } else if (field->type() == FieldDescriptor::TYPE_STRING) {
      reflection.SetString(&message, field, document::make_printable(reflection.GetString(message, field)));
    } else if (field->type() == FieldDescriptor::TYPE_DOUBLE && !std::isfinite(reflection.GetDouble(message, field))) {
      reflection.ClearField(&message, field);
    }
  }
}

double time_of(const pb::Record& record) {
  double latest = 0;
  for (const pb::Rank& rank : record.ranks()) latest = std::max(latest, rank.time());
  return latest;
}

std::string clock_time(double unix_time) {
  constexpr double kLatest = 1e11;
  const auto moment = static_cast<std::time_t>(std::clamp(unix_time, 0.0, kLatest));
  const std::time_t now = std::time(nullptr);
  std::tm then{};
  std::tm today{};
  localtime_r(&moment, &then);
  localtime_r(&now, &today);
  const bool is_today = then.tm_year == today.tm_year && then.tm_yday == today.tm_yday;
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), is_today ? "%T" : "%F %T", &then)};
}

}  // namespace shunt::observe
