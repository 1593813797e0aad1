#include "formats/nccl/nccl_tests_reader.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.h"
#include "formats/log_line.h"
#include "text/json_text.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

bool run_has_checked_cell(const NcclTestsRun& run) {
  return std::ranges::any_of(run.rows, [](const NcclTestsRow& row) {
    return (row.out_of_place && row.out_of_place->checked) ||
           (row.in_place && row.in_place->checked);
  });
}

constexpr std::size_t largest_nccl_tests_json = std::size_t{256} << 20;

int nccl_json_index(const JsonValue& object, std::string_view key) {
  return static_cast<int>(std::clamp(numeric_member(object, key).value_or(0), 0.0, 1e9));
}

std::optional<NcclTestsTiming> nccl_json_timing(const JsonValue& object) {
  const auto time = numeric_member(object, object.contains("time") ? "time" : "cpu_time");
  const auto algbw = numeric_member(object, "alg_bw");
  const auto busbw = numeric_member(object, "bus_bw");
  if (!time || !algbw || !busbw) return std::nullopt;
  const auto wrong = nccl_tests_count(numeric_member(object, "nwrong"));
  return NcclTestsTiming{*time, *algbw, *busbw, wrong.has_value(), wrong};
}

// Takes each part as the parser finishes it, so that a file that stops short keeps its rows. The
// environment that the program dumps is never looked at.
struct NcclJsonRun {
  bool take(int depth, JsonValue::parse_event_t event, const JsonValue& value) {
    using Event = JsonValue::parse_event_t;
    if (std::cmp_greater(depth, JsonGatherer::deepest_nesting)) {
      throw bad_input({}, "the JSON is nested more than 200 deep",
                      "check that this is the right file");
    }
    if (event == Event::key && depth == 1) part = value.get<std::string>();
    if (event == Event::value && part == "args" && value.is_string() && !run.collective) {
      run.collective = collective_of_program(value.get_ref<const std::string&>());
    }
    if (event != Event::object_end) return true;
    if (depth == 0) is_closed = true;
    if (depth == 1 && part == "out_of_bounds") {
      run.wrong = nccl_tests_count(numeric_member(value, "count"));
    }
    if (depth == 1 && part == "average_bus_bandwidth") run.complete = true;
    if (depth == 2 && part == "results") {
      take_row(value);
      return false;
    }
    if (depth == 3 && part == "config" && value.contains("hostname")) {
      run.devices.push_back(
          {nccl_json_index(value, "rank"), text_member(value, "hostname").value_or(""),
           text_member(value, "device_info").value_or(""), nccl_json_index(value, "group")});
      return false;
    }
    return true;
  }

  void take_row(const JsonValue& row) {
    const auto size = nccl_tests_count(numeric_member(row, "size"));
    const auto out_of_place = nccl_json_timing(member(row, "out_of_place"));
    const auto in_place = nccl_json_timing(member(row, "in_place"));
    if (!size || (!out_of_place && !in_place)) {
      ++unread_rows;
      return;
    }
    run.rows.push_back({*size, out_of_place, in_place});
    columns.reduces = text_member(row, "redop").value_or("none") != "none";
    columns.is_rooted = numeric_member(row, "root").value_or(-1) >= 0;
  }

  NcclTestsRun run;
  NcclTestsColumns columns{.has_redop = true, .has_root = true};
  std::string part;
  std::size_t unread_rows = 0;
  bool is_closed = false;
};

// Returns how many bytes the document took.
std::size_t parse_nccl_json(std::string_view text, NcclJsonRun& reading) {
  try {
    [[maybe_unused]] const JsonValue rest = JsonValue::parse(
        text,
        [&](int depth, auto event, JsonValue& value) { return reading.take(depth, event, value); });
    return text.size();
  } catch (const JsonValue::parse_error& error) {
    return std::min(std::max<std::size_t>(error.byte, 1) - 1, text.size());
  } catch (const JsonValue::exception&) {
    return 0;
  }
}

NcclTests read_nccl_tests_json(TextSource& text) {
  const std::string file = text.where().file;
  std::string whole;
  while (const auto line = text.next_line()) {
    if (whole.append(*line).append("\n").size() > largest_nccl_tests_json) {
      throw bad_input({file}, "the JSON is larger than 256 MiB",
                      "check that this is the right file");
    }
  }
  whole.erase(whole.find_last_not_of(" \t\n") + 1);
  NcclTests tests;
  for (std::size_t at = 0; at < whole.size();) {
    NcclJsonRun reading;
    at += located({file},
                  [&] { return parse_nccl_json(std::string_view(whole).substr(at), reading); });
    if (at < whole.size() && (!reading.is_closed || whole[at] != '{')) {
      // The parser's own message would quote the text, which may be the environment's.
      const auto line = std::ranges::count(std::string_view(whole).substr(0, at), '\n') + 1;
      throw bad_input({file, static_cast<std::size_t>(line)},
                      "the JSON is broken at byte " + std::to_string(at + 1),
                      "copy the file again, or give the program's text output");
    }
    if (!reading.is_closed) tests.warnings.push_back(file + ": the JSON is cut off");
    if (reading.unread_rows > 0) {
      tests.warnings.push_back(file + ": left out " + counted(reading.unread_rows, "result") +
                               " without a size or a bandwidth");
    }
    if (!reading.run.collective)
      reading.run.collective = collective_of_table(reading.run, reading.columns);
    tests.runs.push_back(std::move(reading.run));
  }
  return tests;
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
