#include "formats/nccl/nccl_tests_reader.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "formats/log_line.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

bool run_has_checked_cell(const NcclTestsRun& run) {
  return std::ranges::any_of(run.rows, [](const NcclTestsRow& row) {
    return (row.out_of_place && row.out_of_place->checked) ||
           (row.in_place && row.in_place->checked);
  });
}

}  // namespace

bool is_nccl_tests_json(std::string_view head) {
  if (!trim(head).starts_with('{')) return false;
  const auto has = [&](const char* key) { return contains(head, '"' + std::string(key) + '"'); };
  return has("minimum_bytes") || has("average_bus_bandwidth") ||
         (has("results") && has("bus_bw")) ||
         (has("start_time") && has("env") && contains(head, "_perf"));
}

std::optional<std::string> collective_of_program(std::string_view program) {
  program = program.substr(program.rfind('/') + 1);
  const std::size_t end = program.find("_perf");
  if (end == 0 || end > 30) return std::nullopt;
  return replace_all(program.substr(0, end), "alltoall", "all_to_all");
}

std::optional<std::string> collective_of_table(const NcclTestsRun& run,
                                               const NcclTestsColumns& columns) {
  NcclTestsTiming fastest;
  for (const NcclTestsRow& row : run.rows) {
    const NcclTestsTiming timing = row.out_of_place.value_or(row.in_place.value_or(fastest));
    if (timing.algbw_gb_per_s > fastest.algbw_gb_per_s) fastest = timing;
  }
  if (fastest.algbw_gb_per_s < 0.05 || fastest.busbw_gb_per_s <= 0 || columns.is_rooted) return {};
  const double ratio = fastest.busbw_gb_per_s / fastest.algbw_gb_per_s;
  const double slack = 0.02 + 0.02 / fastest.algbw_gb_per_s;
  const auto n = static_cast<double>(std::ranges::count(run.devices, 0, &NcclTestsDevice::group));
  bool goes_twice = ratio >= 1;
  // Send and receive also has a ratio of 1, and pasted lists of devices are often shortened.
  if (n > 2 && std::abs(ratio - 1) < slack) {
    if (std::abs(ratio - (n - 1) / n) > slack) return std::nullopt;
    goes_twice = false;
  }
  if (columns.reduces) return goes_twice ? "all_reduce" : "reduce_scatter";
  if (goes_twice || columns.has_root) return std::nullopt;
  if (!columns.has_redop) return "all_gather";
  return columns.redop_is_blank ? std::optional<std::string>("all_to_all") : std::nullopt;
}

std::optional<std::uint64_t> nccl_tests_count(std::optional<double> cell) {
  if (!cell || *cell < 0 || *cell > 1e18) return std::nullopt;
  return static_cast<std::uint64_t>(std::ceil(*cell));
}

bool claims_nccl_tests(std::string_view head) {
  static const Regex landmark(
      R"(nThread \d+ nGpus \d+ minBytes|# Collective test starting: |Avg bus bandwidth +: +\d)"
      R"(|: Test (?:NCCL|CUDA) failure \S+\.cu)"
      R"(|(?:size\s+count|bytes\s+N)\s+type\s[^\n]*algbw\s+busbw)");
  std::string uncoloured;
  return is_nccl_tests_json(head) || landmark.is_in(without_colour(head, uncoloured));
}

NcclTests read_nccl_tests(TextSource& text) {
  NcclTests tests =
      is_nccl_tests_json(text.head()) ? read_nccl_tests_json(text) : read_nccl_tests_text(text);
  tests.source = text.where().file;
  if (tests.runs.empty()) {
    throw bad_input({tests.source}, "there is neither a banner nor a table of nccl-tests",
                    "give the whole output of a program such as all_reduce_perf");
  }
  // The program prints "0 OK" even when it checked nothing.
  const bool any_was_checked = std::ranges::any_of(tests.runs, run_has_checked_cell);
  for (NcclTestsRun& run : tests.runs) {
    const bool checked = run.rows.empty() ? any_was_checked : run_has_checked_cell(run);
    if (!checked && run.wrong == 0U) run.wrong.reset();
  }
  text.warn_of_cut_gzip(tests.warnings);
  return tests;
}

}  // namespace shakedown::formats
