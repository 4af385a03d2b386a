#include "cli/bench/sweep_report.hpp"

#include "terminal/output.hpp"
#include "terminal/words.hpp"

namespace shunt::cli {
namespace {

std::string_view op_name(const Case& what) { return what.op ? benchmark_name(*what.op) : "none"; }

void print_header(const BenchOptions& options, const Backend& backend) {
  const std::string step = options.step_factor > 1 ? fmt::format("{}(factor)", options.step_factor)
                                                   : fmt::format("{}(bytes)", options.step_bytes);
  print_line("# {} on {}, {}, nRanks {}", benchmark_name(options.collective), describe(backend.place()),
             backend.description(), backend.size());
  print_line("# minBytes {} maxBytes {} step: {} warmup iters: {} iters: {} agg iters: {} validation: {}\n#",
             options.min_bytes, options.max_bytes, step, options.warmup_iterations, options.iterations,
             options.calls_per_group, options.checks);
  print_line("#{:51}{:^34}{:>21}", "", "out-of-place", "in-place");
  constexpr std::string_view kColumns = "#{:>11}  {:>12}  {:>8}  {:>6}  {:>6}{}{}";
  const std::string names = fmt::format("  {:>9}  {:>6}  {:>6}  {:>6}", "time", "algbw", "busbw", "#wrong");
  const std::string units = fmt::format("  {:>9}  {:>6}  {:>6}  {:>6}", "(us)", "(GB/s)", "(GB/s)", "");
  print_line(kColumns, "size", "count", "type", "redop", "root", names, names);
  print_line(kColumns, "(B)", "(elements)", "", "", "", units, units.substr(0, units.rfind(')') + 1));
}

std::string to_columns(const Case& what, const Measurement& measurement) {
  const double microseconds = measurement.seconds * 1e6;
  const int decimals = microseconds >= 10'000 ? 0 : microseconds >= 100 ? 1 : 2;
  return fmt::format("  {:>9.{}f}  {:>6.2f}  {:>6.2f}  {:>6}", microseconds, decimals,
                     what.algorithm_bandwidth(measurement.seconds), what.bus_bandwidth(measurement.seconds),
                     measurement.wrong ? std::to_string(*measurement.wrong) : "N/A");
}

void print_row(const Row& row) {
  const Case& what = row.what;
  print_line("{:>12}  {:>12}  {:>8}  {:>6}  {:>6}{}{}", what.bytes(), what.count(), benchmark_name(what.type),
             op_name(what), what.root, to_columns(what, row.out_of_place), to_columns(what, row.in_place));
}

Json to_json(const Case& what, const Measurement& measurement) {
  return Json::object({{"time_us", measurement.seconds * 1e6},
                       {"algbw_gbytes_per_s", what.algorithm_bandwidth(measurement.seconds)},
                       {"busbw_gbytes_per_s", what.bus_bandwidth(measurement.seconds)},
                       {"wrong", measurement.wrong}});
}

Json to_json(const Row& row) {
  return Json::object({{"size", row.what.bytes()},
                       {"count", row.what.count()},
                       {"type", benchmark_name(row.what.type)},
                       {"redop", op_name(row.what)},
                       {"root", row.what.root},
                       {"out_of_place", to_json(row.what, row.out_of_place)},
                       {"in_place", to_json(row.what, row.in_place)}});
}

}  // namespace

SweepReport::SweepReport(const BenchOptions& options, const Backend& backend)
    : options_(options),
      backend_(backend),
      prints_table_(backend.rank() == 0 && !options.json),
      prints_json_(backend.rank() == 0 && options.json) {
  if (prints_table_) print_header(options, backend);
}

void SweepReport::add(const Row& row) {
  for (const Measurement& measurement : {row.out_of_place, row.in_place}) {
    wrong_ += measurement.wrong.value_or(0);
    bus_bandwidth_sum_ += row.what.bus_bandwidth(measurement.seconds);
    ++measurements_;
  }
  if (prints_table_) print_row(row);
  if (prints_json_) rows_.push_back(to_json(row));
}

void SweepReport::finish() const {
  const double average = bus_bandwidth_sum_ / static_cast<double>(measurements_);
  if (prints_table_) print_totals(wrong_, average);
  if (prints_json_) {
    const Json document = Json::object({{"collective", benchmark_name(options_.collective)},
                                        {"library", backend_.description()},
                                        {"place", to_json(backend_.place())},
                                        {"ranks", backend_.size()},
                                        {"results", rows_},
                                        {"wrong", options_.checks > 0 ? Json(wrong_) : Json()},
                                        {"avg_busbw_gbytes_per_s", average}});
    print_line("{}", document.text());
  }
}

std::string describe(const Place& place) {
  if (!place.device) return "host memory";
  return fmt::format("device memory ({}){}",
                     place.emulated ? "EMULATED on the CPU: these are not GPU timings" : *place.device,
                     place.graph_launches > 0 ? " through graphs" : "");
}

Json to_json(const Place& place) {
  return Json::object({{"memory", place.device ? "device" : "host"},
                       {"device", place.device},
                       {"emulated", place.emulated},
                       {"graph_launches", place.graph_launches}});
}

void print_totals(std::uint64_t wrong, double average_bus_bandwidth) {
  print_line("# Out of bounds values : {} {}", wrong, wrong == 0 ? "OK" : "FAILED");
  print_line("# Avg bus bandwidth    : {:g}\n#", average_bus_bandwidth);
}

}  // namespace shunt::cli
