#include "formats/hosts/dcgm.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "formats/format.h"
#include "formats/hosts/dcgm_results.h"

namespace shakedown::formats {
namespace {

struct DcgmParser {
  void read(const ToolLine& line) {
    static const RE2 error(R"((?i)^(?:error\b|unable to |couldn't |could not )|)"
                           R"(diagnostic (?:could not|timed out|was stopped))",
                           RE2::Latin1);
    const std::string_view text = trim(line.text);
    if (json.read(line)) return take_documents(false);
    if (text.starts_with("Successfully ran diagnostic")) {
      start_table();
      rows_seen = false;
    } else if (text.starts_with("+---") || text.starts_with("|---")) {
      read_rule(text);
    } else if (text.starts_with('|')) {
      read_row(text);
    } else if (RE2::PartialMatch(text, error)) {
      keep_message(output.runtime_errors, text);
    }
  }

  void take_documents(bool last) {
    for (const ToolDocument& document : json.take(last)) read_dcgm_document(document, output);
  }

  void start_table() {
    if (in_table && rows_seen) output.cut_off = true;
    in_table = true;
    test.clear();
    message_of.reset();
  }

  void read_rule(std::string_view text) {
    static const RE2 closing(R"(\+-+\+-+\+)", RE2::Latin1);
    if (rows_seen && RE2::FullMatch(text, closing)) in_table = rows_seen = false;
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
    } else if (name == "DCGM Version") {
      output.dcgm_version = printable(value);
    } else if (name == "Driver Version Detected") {
      output.driver_version = printable(value);
    } else if (name.starts_with("Warning") || name.starts_with("Error")) {
      start_message(name, value);
    } else if (name == "Info" || name.starts_with("Info:")) {
      message_of.reset();
    } else if (!read_status(name, value) && name.empty() && message_of) {
      std::string& message = output.results[*message_of].messages.back();
      message = printable(message + " " + std::string(value));
    }
  }

  // "Pass", "Fail - GPUs: 0, 1", "Skip - All" or "GPU3: Fail".
  bool read_status(std::string_view name, std::string_view value) {
    static const RE2 status(R"((?:([A-Za-z_]+) ?(\d+): +)?([A-Za-z]+|Not Run)(?: +- +(.*))?)",
                            RE2::Latin1);
    std::string entity;
    std::string id;
    std::string word;
    std::string ids;
    if (!RE2::FullMatch(value, status, &entity, &id, &word, &ids)) return false;
    const std::optional<DcgmStatus> found = dcgm_status(word);
    if (!found || (name.empty() && (test.empty() || (id.empty() && ids.empty())))) return false;
    if (!name.empty()) {
      test = printable(name);
      first_result = output.results.size();
    }
    output.results.push_back({test, *found, dcgm_gpu_ids(entity == "GPU" ? id : ids), {}});
    message_of.reset();
    in_table = rows_seen = true;
    return true;
  }

  // It belongs to the result above it, unless it names the GPU of another.
  void start_message(std::string_view name, std::string_view value) {
    if (test.empty()) return keep_message(output.runtime_errors, value);
    constexpr std::size_t most_gpus = 256;
    const std::vector<int> named = dcgm_gpu_ids(name);
    const std::size_t count = std::min(output.results.size(), first_result + most_gpus);
    message_of = output.results.size() - 1;
    for (std::size_t at = first_result; at < count && !named.empty(); ++at) {
      if (output.results[at].gpus == named) message_of = at;
    }
    output.results[*message_of].messages.push_back(printable(value));
  }

  ToolJson json;
  std::string host;
  DcgmOutput output;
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
  for (DcgmParser& parser : read_by_host(text, DcgmParser{.json = ToolJson(text.where().file)})) {
    parser.take_documents(true);
    const DcgmOutput& output = parser.output;
    std::set<std::string> judged;
    for (const DcgmResult& result : output.results) {
      const auto [place, is_new] = places.emplace(result.test, report.tests.size());
      if (is_new) report.tests.push_back({.name = result.test});
      DcgmTest& test = report.tests[place->second];
      if (result.status == DcgmStatus::fail && judged.insert(result.test).second) {
        test.failure_is_mild = (test.status != DcgmStatus::fail || test.failure_is_mild) &&
                               dcgm_failures_are_mild(result.test, output.results);
      }
      add_dcgm_result(result, parser.host, test);
    }
    for (const std::string& error : output.runtime_errors) {
      keep_message(report.runtime_errors, parser.host.empty() ? error : parser.host + ": " + error);
    }
    if (!output.dcgm_version.empty()) report.dcgm_version = output.dcgm_version;
    if (!output.driver_version.empty()) report.driver_version = output.driver_version;
    if (output.cut_off || parser.in_table) report.complete = false;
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

namespace {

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

std::vector<std::string> dcgm_tests_with(const DcgmReport& report, DcgmStatus status) {
  std::vector<std::string> names;
  for (const DcgmTest& test : report.tests) {
    if (test.status == status) names.push_back(test.name);
  }
  return names;
}

Inspection inspect_dcgm(TextSource& text) {
  constexpr std::array status_words = {"pass", "skip", "warn", "FAIL"};
  const DcgmReport report = read_dcgm(text);
  const auto failed = dcgm_tests_with(report, DcgmStatus::fail);
  const auto warned = dcgm_tests_with(report, DcgmStatus::warn);
  const auto skipped = dcgm_tests_with(report, DcgmStatus::skip);
  const bool is_unknown = report.tests.empty() || !report.runtime_errors.empty();
  DcgmOutcome result = is_unknown ? DcgmOutcome::unknown : DcgmOutcome::pass;
  if (!warned.empty()) result = DcgmOutcome::warn;
  if (!failed.empty()) result = DcgmOutcome::fail;
  ToolAnswer answer{.notes = report.runtime_errors};
  answer.headline = fmt::format("{}: {}, {} failed, {} warned, {} skipped", name_of(result),
                                counted(report.tests.size(), "test"), failed.size(), warned.size(),
                                skipped.size());
  answer.table.header = {"test", "result", "where"};
  std::set<int> failed_gpus;
  for (const DcgmTest& test : report.tests) {
    std::vector<std::string> places = test.failed_on;
    for (const int gpu : test.failed_gpus) places.push_back(fmt::format("GPU {}", gpu));
    failed_gpus.insert(test.failed_gpus.begin(), test.failed_gpus.end());
    answer.table.rows.push_back({test.name, status_words.at(static_cast<std::size_t>(test.status)),
                                 list_briefly(places, 8)});
    for (const std::string& message : test.messages)
      answer.notes.push_back(test.name + ": " + message);
  }
  const auto is_serious = [](const DcgmTest& test) {
    return test.status == DcgmStatus::fail && !test.failure_is_mild;
  };
  if (std::ranges::any_of(report.tests, is_serious))
    answer.notes.emplace_back(
        "Keep the host out of the job until the failed tests pass, or have it replaced.");
  if (!skipped.empty())
    answer.notes.emplace_back("A skipped test says nothing of that part of the GPU.");
  return answer.with(DcgmSummary{result, report.tests.size(), failed, warned, skipped, failed_gpus,
                                 report.runtime_errors, report.complete},
                     report.complete);
}

}  // namespace

Format dcgm_format() { return {"dcgm", claims_dcgm, inspect_dcgm, Format::Role::tool}; }

}  // namespace shakedown::formats
