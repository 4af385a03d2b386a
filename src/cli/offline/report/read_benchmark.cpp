#include <cmath>
#include <functional>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "document/file.hpp"
#include "document/json_reader.hpp"
#include "document/unicode.hpp"
#include "offline/report/benchmark.hpp"

namespace shunt::cli::reporting {
namespace {

constexpr std::uint32_t kMostBenchmarkRanks = 1 << 20;
constexpr std::size_t kMostBenchmarkLines = 500'000;

/// Reads the members that it is given a way to read, and skips the rest and any that is null.
class LineReader {
 public:
  explicit LineReader(document::JsonReader& reader) : reader_(reader) {}

  BenchmarkLine read_line() {
    BenchmarkLine line;
    read_members({{"call", [&] { line.call = read_whole(document::kLargestWhole); }},
                  {"rank", [&] { line.rank = read_whole(kMostBenchmarkRanks - 1); }},
                  {"unix_time", [&] { line.unix_time = read_number(); }},
                  {"seconds", [&] { line.seconds = read_number(); }},
                  {"algbw_gbytes_per_s", [&] { line.bytes_per_second = 1e9 * read_number(); }},
                  {"wrong", [&] { line.wrong = read_number(); }},
                  {"epoch", [&] { line.epoch = read_whole(document::kLargestWhole); }},
                  {"schedule", [&] { line.schedule = read_text(); }},
                  {"shares", [&] { line.shares = read_numbers(); }},
                  {"blame", [&] { line.blame = read_blame(); }},
                  {"decisions", [&] { reader_.read_array([&] { line.decisions.push_back(read_decision()); }); }},
                  {"migrations", [&] { reader_.read_array([&] { line.reason = read_reason(); }); }},
                  {"rail_bytes_sent", [&] { line.rail_bytes = read_numbers(); }},
                  {"collective", [&] { line.collective = read_text(); }},
                  {"size", [&] { line.size = read_number(); }},
                  {"library", [&] { line.library = read_text(); }},
                  {"place", [&] { read_place(line); }},
                  {"ranks", [&] { line.ranks = read_whole(kMostBenchmarkRanks); }},
                  {"avg_busbw_gbytes_per_s", [&] { line.mean_bus_bytes_per_second = 1e9 * read_number(); }},
                  {"results", [&] { reader_.read_array([&] { line.results.push_back(read_result()); }); }}});
    reader_.expect_end();
    return line;
  }

 private:
  void read_members(std::initializer_list<std::pair<std::string_view, std::function<void()>>> members) {
    reader_.read_object([&](const std::string& key) {
      if (reader_.skip_null()) return;
      for (const auto& [name, read] : members) {
        if (!document::same_word(key, name)) continue;
        field_ = name;
        return read();
      }
      reader_.skip_value();
    });
  }

  std::string read_text() { return document::make_printable(trim(reader_.read_scalar())); }
  std::uint64_t read_whole(std::uint64_t most) { return document::to_whole(reader_.read_scalar(), field_, most); }

  double read_number() { return bounded(document::to_real(reader_.read_scalar(), field_)); }

  std::vector<double> read_numbers() {
    std::vector<double> numbers;
    reader_.read_array([&] { numbers.push_back(reader_.skip_null() ? 0 : read_number()); });
    return numbers;
  }

  recorded::Blame read_blame() {
    recorded::Blame blame;
    read_members({{"rail", [&] { blame.set_rail(read_whole(UINT32_MAX)); }},
                  {"rank", [&] { blame.set_rank(read_whole(kMostBenchmarkRanks - 1)); }},
                  {"speed", [&] { blame.set_speed(read_number()); }},
                  {"text", [&] { blame.set_text(read_text()); }}});
    return blame;
  }

  recorded::Decision read_decision() {
    recorded::Decision decision;
    read_members({{"kind", [&] { decision.set_kind(read_text()); }},
                  {"text", [&] { decision.set_text(read_text()); }},
                  {"evidence", [&] { decision.set_evidence(read_text()); }}});
    return decision;
  }

  std::string read_reason() {
    std::string reason;
    read_members({{"reason", [&] { reason = read_text(); }}});
    return reason;
  }

  void read_place(BenchmarkLine& line) {
    read_members({{"device", [&] { line.device = read_text(); }},
                  {"emulated", [&] { line.is_emulated = document::same_word(read_text(), "true"); }}});
  }

  SweepResult::Timing read_timing() {
    SweepResult::Timing timing;
    read_members({{"time_us", [&] { timing.seconds = 1e-6 * read_number(); }},
                  {"busbw_gbytes_per_s", [&] { timing.bus_bytes_per_second = 1e9 * read_number(); }},
                  {"wrong", [&] { timing.wrong = read_number(); }}});
    return timing;
  }

  SweepResult read_result() {
    SweepResult result;
    std::string op = "none";
    std::string root = "-1";
    read_members({{"size", [&] { result.size = read_number(); }},
                  {"type", [&] { result.variant = read_text(); }},
                  {"redop", [&] { op = read_text(); }},
                  {"root", [&] { root = read_text(); }},
                  {"out_of_place", [&] { result.out_of_place = read_timing(); }},
                  {"in_place", [&] { result.in_place = read_timing(); }}});
    if (op != "none") result.variant += ", " + op;
    if (!root.starts_with('-')) result.variant += ", root " + root;
    return result;
  }

  document::JsonReader& reader_;
  std::string_view field_;
};

void add_line(Benchmark& benchmark, BenchmarkLine line) {
  check_limit(benchmark.calls.size() + benchmark.rank_calls.size(), kMostBenchmarkLines, "lines");
  if (!line.call) {
    if (benchmark.summary) refuse("this is a second summary; a file holds one benchmark");
    benchmark.summary = std::move(line);
  } else if (line.rank) {
    benchmark.rank_calls.push_back(std::move(line));
  } else {
    if (!line.unix_time) refuse("a call needs \"unix_time\"");
    if (!benchmark.calls.empty() && line.call <= benchmark.calls.back().call) {
      refuse("call {} follows call {}; a file holds one benchmark", *line.call, *benchmark.calls.back().call);
    }
    benchmark.calls.push_back(std::move(line));
  }
}

std::size_t end_of_line(std::string_view text, std::size_t start) {
  return std::min(text.find_first_of("\r\n", start), text.size());
}

/// An object fills a line, unless a tool such as jq has spread it out. Then it ends before the next that is not
/// indented.
std::size_t end_of_object(std::string_view text, std::size_t start) {
  std::size_t end = end_of_line(text, start);
  if (trim(text.substr(start, end - start)).ends_with('}')) return end;
  while (end < text.size() && !text.substr(end + 1).starts_with('{')) end = end_of_line(text, end + 1);
  return end;
}

}  // namespace

Benchmark read_benchmark(std::string_view text) {
  Benchmark benchmark;
  std::size_t number = 1;
  for (std::size_t start = 0; start < text.size();) {
    std::size_t end = end_of_line(text, start);
    const std::string_view line = trim(text.substr(start, end - start));
    if (line.starts_with('{')) {
      end = end_of_object(text, start);
      document::JsonReader reader(text.substr(start, end - start));
      located([&] { return fmt::format("line {}", number + reader.line() - 1); },
              [&] { add_line(benchmark, LineReader(reader).read_line()); });
    } else if (!line.empty() && benchmark.skipped_lines++ == 0) {
      benchmark.first_skipped_line = number;
    }
    number += document::count_line_ends(text, start, end + 1);
    start = end + 1;
  }
  if (benchmark.calls.empty() && (!benchmark.summary || benchmark.summary->results.empty())) {
    refuse("it has no results, and no line of rank 0's with a call's \"unix_time\"");
  }
  return benchmark;
}

}  // namespace shunt::cli::reporting
