#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/text.h"
#include "formats/format.h"
#include "formats/hosts/host_tools.h"
#include "formats/tool_lines.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// One status of one test, for some GPUs or for all.
struct DcgmResult {
  std::string test;
  DcgmStatus status = DcgmStatus::pass;
  std::vector<int> gpus;
  std::vector<std::string> messages;
  // Whether all its warnings are mild, by the numbers that DCGM's JSON gives them.
  std::optional<bool> is_mild;
};

// What one host printed, in either form.
struct DcgmOutput {
  std::vector<DcgmResult> results;
  std::vector<std::string> runtime_errors;
  std::string driver_version;
  bool cut_off = false;
};

// "Pass", "FAIL", "Not Run". Nothing for any other word.
std::optional<DcgmStatus> dcgm_status(std::string_view word) {
  const std::string lower = to_lower(trim(word));
  if (lower == "pass") return DcgmStatus::pass;
  if (lower == "fail") return DcgmStatus::fail;
  if (lower == "warn" || lower == "warning") return DcgmStatus::warn;
  if (lower == "skip" || lower == "not run" || lower == "not_run") return DcgmStatus::skip;
  return std::nullopt;
}

// The numbers in "GPUs: 0, 1" or "0,1".
std::vector<int> dcgm_gpu_ids(std::string_view text) {
  static const Regex number(R"((\d{1,6})\d*)");
  std::vector<int> ids;
  re2::StringPiece rest(text);
  for (int id = 0; RE2::FindAndConsume(&rest, number, &id);) ids.push_back(id);
  return ids;
}

// A string, a list of strings, or a list of objects, by DCGM's version.
void read_dcgm_warnings(const JsonValue& warnings, DcgmResult& result) {
  bool all_are_rated = true;
  for (const JsonValue& warning : warnings.is_array() ? warnings : JsonValue::array({warnings})) {
    const JsonValue& text = warning.is_object() ? member(warning, "warning") : warning;
    if (text.is_string()) keep_message(result.messages, text.get_ref<const std::string&>());
    // Severity 1 is something to watch, and 5 a setting. Error 29 is persistence mode.
    const JsonValue& severity = member(warning, "error_severity");
    const JsonValue& id = member(warning, "error_id");
    all_are_rated = all_are_rated && (severity.is_number() || id == 29);
    result.is_mild = result.is_mild.value_or(true) && (id == 29 || severity == 1 || severity == 5);
  }
  if (!all_are_rated) result.is_mild.reset();
}

void read_dcgm_result(const std::string& test, const JsonValue& json, DcgmOutput& output) {
  const std::optional<std::string> word = text_member(json, "status");
  if (!word) return;
  DcgmResult result{.test = test, .status = dcgm_status(*word).value_or(DcgmStatus::warn)};
  if (!dcgm_status(*word)) keep_message(result.messages, "unknown status " + in_quotes(*word));
  read_dcgm_warnings(member(json, "warnings"), result);
  if (text_member(json, "entity_group").value_or("GPU") == "GPU") {
    for (const char* key : {"gpu_ids", "gpu_id", "entity_id"}) {
      if (result.gpus.empty()) result.gpus = dcgm_gpu_ids(member(json, key).dump());
    }
  }
  output.results.push_back(std::move(result));
}

void read_dcgm_metadata(const JsonValue& json, DcgmOutput& output) {
  if (const auto error = text_member(json, "runtime_error")) {
    keep_message(output.runtime_errors, *error);
  }
  if (const auto version = text_member(json, "Driver Version Detected")) {
    output.driver_version = printable(*version);
  }
}

void read_dcgm_run(const JsonValue& run, DcgmOutput& output) {
  for (const char* key : {"DCGM GPU Diagnostic", "DCGM Diagnostic"}) {
    const JsonValue& root = member(run, key);
    read_dcgm_metadata(root, output);
    for (const JsonValue& category : array_member(root, "test_categories")) {
      for (const JsonValue& test : array_member(category, "tests")) {
        const std::string name = printable(text_member(test, "name").value_or("unnamed"));
        for (const JsonValue& result : array_member(test, "results")) {
          read_dcgm_result(name, result, output);
        }
        read_dcgm_result(name, member(test, "test_summary"), output);
      }
    }
  }
  read_dcgm_metadata(run, output);
  read_dcgm_metadata(member(run, "metadata"), output);
}

struct DcgmParser : DcgmOutput {
  void read(const ToolLine& line) {
    static const Regex error(R"((?i)^(?:error\b|unable to |couldn't |could not )|)"
                             R"(diagnostic (?:could not|timed out|was stopped))");
    const std::string_view text = trim(line.text);
    if (json.read(line)) return take_documents(false);
    if (text.starts_with("Successfully ran diagnostic")) {
      start_table();
      rows_seen = false;
    } else if (text.starts_with("+---") || text.starts_with("|---")) {
      read_rule(text);
    } else if (text.starts_with('|')) {
      read_row(text);
    } else if (error.is_in(text)) {
      keep_message(runtime_errors, text);
    }
  }

  void take_documents(bool last) {
    for (const ToolDocument& document : json.take(last)) {
      read_dcgm_run(document.value, *this);
      // As --iterations writes them.
      for (const JsonValue& run : array_member(document.value, "iterations"))
        read_dcgm_run(run, *this);
      if (!document.whole) cut_off = true;
    }
  }

  void start_table() {
    if (in_table && rows_seen) cut_off = true;
    in_table = true;
    test.clear();
    message_of.reset();
  }

  void read_rule(std::string_view text) {
    static const Regex closing(R"(\+-+\+-+\+)");
    if (rows_seen && closing.matches(text)) in_table = rows_seen = false;
    test.clear();
    message_of.reset();
  }

  void read_row(std::string_view text) {
    const std::size_t middle = text.find('|', 1);
    if (middle == std::string_view::npos) return;
    const std::string_view name = trim(text.substr(1, middle - 1));
    std::string_view value = text.substr(middle + 1);
    value = trim(value.ends_with('|') ? value.substr(0, value.size() - 1) : value);
    if (name == "Diagnostic" && value == "Result") {
      start_table();
      rows_seen = true;
    } else if (name == "Driver Version Detected") {
      driver_version = printable(value);
    } else if (name.starts_with("Warning") || name.starts_with("Error")) {
      start_message(name, value);
    } else if (name == "Info" || name.starts_with("Info:")) {
      message_of.reset();
    } else if (!read_status(name, value) && name.empty() && message_of) {
      std::string& message = results[*message_of].messages.back();
      message = printable(message + " " + std::string(value));
    }
  }

  // "Pass", "Fail - GPUs: 0, 1", "Skip - All" or "GPU3: Fail".
  bool read_status(std::string_view name, std::string_view value) {
    static const Regex status(R"((?:([A-Za-z_]+) ?(\d+): +)?([A-Za-z]+|Not Run)(?: +- +(.*))?)");
    const Groups cell = status.full_match(value);
    const std::optional<DcgmStatus> found = cell ? dcgm_status(cell[3]) : std::nullopt;
    const std::string_view id = cell[2];
    const std::string_view ids = cell[4];
    if (!found || (name.empty() && (test.empty() || (id.empty() && ids.empty())))) return false;
    if (!name.empty()) {
      test = printable(name);
      first_result = results.size();
    }
    results.push_back({test, *found, dcgm_gpu_ids(cell[1] == "GPU" ? id : ids), {}});
    message_of.reset();
    in_table = rows_seen = true;
    return true;
  }

  // It belongs to the result above it, unless it names the GPU of another.
  void start_message(std::string_view name, std::string_view value) {
    if (test.empty()) return keep_message(runtime_errors, value);
    constexpr std::size_t most_gpus = 256;
    const std::vector<int> named = dcgm_gpu_ids(name);
    const std::size_t count = std::min(results.size(), first_result + most_gpus);
    message_of = results.size() - 1;
    for (std::size_t at = first_result; at < count && !named.empty(); ++at) {
      if (results[at].gpus == named) message_of = at;
    }
    results[*message_of].messages.push_back(printable(value));
  }

  ToolJson json;
  std::string host;
  // The test whose rows are being read, and the result whose message may go on in the next row.
  std::string test;
  std::size_t first_result = 0;
  std::optional<std::size_t> message_of;
  bool in_table = false;
  bool rows_seen = false;
};

bool is_about_persistence(const std::string& text) {
  return contains(to_lower(text), "persistence");
}

// Whether every failure of the test on one host has a mild reason.
bool dcgm_failures_are_mild(const std::string& test, const std::vector<DcgmResult>& results) {
  if (is_about_persistence(test)) return true;
  bool any_reason = false;
  bool reason_for_all_gpus = false;
  bool gpu_lacks_reason = false;
  for (const DcgmResult& result : results) {
    if (result.test != test || result.status != DcgmStatus::fail) continue;
    if (result.messages.empty()) {
      gpu_lacks_reason = gpu_lacks_reason || !result.gpus.empty();
      continue;
    }
    if (!result.is_mild.value_or(std::ranges::all_of(result.messages, is_about_persistence))) {
      return false;
    }
    any_reason = true;
    reason_for_all_gpus = reason_for_all_gpus || result.gpus.empty();
  }
  return any_reason && (reason_for_all_gpus || !gpu_lacks_reason);
}

void add_dcgm_result(const DcgmResult& result, const std::string& host, DcgmTest& test) {
  const bool flattering = result.status == DcgmStatus::pass && !result.messages.empty();
  test.status = std::max(test.status, flattering ? DcgmStatus::warn : result.status);
  for (const std::string& message : result.messages) keep_message(test.messages, message);
  if (result.status != DcgmStatus::fail) return;
  test.failed_gpus.insert(test.failed_gpus.end(), result.gpus.begin(), result.gpus.end());
  if (!host.empty() && (test.failed_on.empty() || test.failed_on.back() != host)) {
    test.failed_on.push_back(host);
  }
}

SHAKEDOWN_ENUM(DcgmOutcome, unknown, pass, warn, fail)

struct DcgmSummary {
  DcgmOutcome result = DcgmOutcome::unknown;
  std::size_t tests = 0;
  std::vector<std::string> failed, warned, skipped;
  std::set<int> failed_gpus;
  std::vector<std::string> errors;
  bool complete = false;
};
SHAKEDOWN_FIELDS(DcgmSummary, result, tests, failed, warned, skipped, failed_gpus, errors, complete)

Inspection inspect_dcgm(TextSource& text) {
  constexpr std::array status_words = {"pass", "skip", "warn", "FAIL"};
  const DcgmReport report = read_dcgm(text);
  DcgmSummary summary{
      .tests = report.tests.size(), .errors = report.runtime_errors, .complete = report.complete};
  ToolAnswer answer{.table = {.header = {"test", "result", "where"}}, .notes = summary.errors};
  bool is_serious = false;
  for (const DcgmTest& test : report.tests) {
    if (test.status == DcgmStatus::fail) summary.failed.push_back(test.name);
    if (test.status == DcgmStatus::warn) summary.warned.push_back(test.name);
    if (test.status == DcgmStatus::skip) summary.skipped.push_back(test.name);
    is_serious = is_serious || (test.status == DcgmStatus::fail && !test.failure_is_mild);
    std::vector<std::string> places = test.failed_on;
    for (const int gpu : test.failed_gpus) places.push_back(fmt::format("GPU {}", gpu));
    summary.failed_gpus.insert(test.failed_gpus.begin(), test.failed_gpus.end());
    answer.table.rows.push_back({test.name, status_words.at(static_cast<std::size_t>(test.status)),
                                 list_briefly(places, 8)});
    for (const std::string& message : test.messages)
      answer.notes.push_back(test.name + ": " + message);
  }
  if (summary.tests > summary.skipped.size() && summary.errors.empty())
    summary.result = DcgmOutcome::pass;
  if (!summary.warned.empty()) summary.result = DcgmOutcome::warn;
  if (!summary.failed.empty()) summary.result = DcgmOutcome::fail;
  answer.headline = fmt::format("{}: {}, {} failed, {} warned, {} skipped", name_of(summary.result),
                                counted(summary.tests, "test"), summary.failed.size(),
                                summary.warned.size(), summary.skipped.size());
  if (is_serious)
    answer.notes.emplace_back(
        "Keep the host out of the job until the failed tests pass, or have it replaced.");
  if (!summary.skipped.empty())
    answer.notes.emplace_back("A skipped test says nothing of that part of the GPU.");
  return answer.with(summary, summary.complete);
}

}  // namespace

bool claims_dcgm(std::string_view head) {
  return mentions(head,
                  R"("DCGM (?:GPU )?Diagnostic"|\| Diagnostic +\| Result|)"
                  R"(Successfully ran diagnostic for group|Unable to complete diagnostic for|)"
                  R"((?i:unable to connect to host engine)|-----  Deployment  -----)");
}

DcgmReport read_dcgm(TextSource& text) {
  DcgmReport report{.complete = true};
  std::map<std::string, std::size_t> places;
  for (DcgmParser& parser : read_by_host<DcgmParser>(text)) {
    parser.take_documents(true);
    std::set<std::string> judged;
    for (const DcgmResult& result : parser.results) {
      const auto [place, is_new] = places.emplace(result.test, report.tests.size());
      if (is_new) report.tests.push_back({.name = result.test});
      DcgmTest& test = report.tests[place->second];
      if (result.status == DcgmStatus::fail && judged.insert(result.test).second) {
        test.failure_is_mild = (test.status != DcgmStatus::fail || test.failure_is_mild) &&
                               dcgm_failures_are_mild(result.test, parser.results);
      }
      add_dcgm_result(result, parser.host, test);
    }
    for (const std::string& error : parser.runtime_errors) {
      keep_message(report.runtime_errors, from_host(parser.host, error));
    }
    if (!parser.driver_version.empty()) report.driver_version = parser.driver_version;
    if (parser.cut_off || parser.in_table) report.complete = false;
  }
  for (DcgmTest& test : report.tests) {
    const std::set<int> ids(test.failed_gpus.begin(), test.failed_gpus.end());
    test.failed_gpus.assign(ids.begin(), ids.end());
  }
  if (report.tests.empty() || !report.runtime_errors.empty() || text.gzip_was_cut_off()) {
    report.complete = false;
  }
  return report;
}

Format dcgm_format() { return {"dcgm", claims_dcgm, inspect_dcgm, Format::Role::tool}; }

}  // namespace shakedown::formats
