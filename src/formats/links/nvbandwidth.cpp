#include <fmt/format.h>
#include <re2/re2.h>

#include <map>

#include "core/distribution.h"
#include "core/hardware.h"
#include "core/text.h"
#include "formats/format.h"
#include "formats/tool_lines.h"

namespace shakedown::formats {
namespace {

struct CopyTest {
  std::string name;
  bool between_gpus = false;
  double min_gb_per_s = 0;
  double median_gb_per_s = 0;
  // Of the smallest cell: "row 6, column 0".
  std::string slowest;
};

struct NvbandwidthReport {
  // Of the first device. Empty where not printed.
  std::string model;
  std::vector<CopyTest> tests;
  std::vector<std::string> errors;
  bool complete = false;
};

struct NvbandwidthSummary {
  std::size_t bandwidth_tests = 0;
  std::map<std::string, double> min_gb_per_s;
  std::optional<std::string> model;
  std::vector<std::string> errors;
  bool complete = false;
};
SHAKEDOWN_FIELDS(NvbandwidthSummary, bandwidth_tests, min_gb_per_s, model, errors, complete)

struct CopyCell {
  std::string test;
  bool between_gpus = false;
  double gb_per_s = 0;
  std::string place;
};

struct CopyParser {
  void read(const ToolLine& line) {
    static const RE2 running(R"(Running (\w+)\.)", RE2::Latin1);
    static const RE2 device(R"(^(?:Device \d+|Process \d+ \(.*\): device \d+): (.*?)(?: \(.*)?$)",
                            RE2::Latin1);
    static const RE2 heading(R"(\d+(?:\s+\d+)*)", RE2::Latin1);
    static const RE2 row(R"(\d+(?:\s+(?:\d{1,9}\.\d\d+|N/A))+)", RE2::Latin1);
    static const RE2 error(R"(CUDA_ERROR|cudaError|NVML_ERROR|^ERROR|Invalid value when|ASSERT in)",
                           RE2::Latin1);
    const std::string_view text = trim(line.text);
    std::string name;
    if (RE2::FullMatch(text, running, &name)) {
      end_test();
      test = name;
      awaits_result = true;
    } else if (text.starts_with("Waiv") || text.starts_with("SUM ")) {
      end_matrix();
      awaits_result = false;
      prints_sums = prints_sums || text.starts_with("SUM ");
    } else if (contains(text, "(GB/s)") || contains(text, "(ns)")) {
      start_matrix(text);
    } else if (in_matrix && columns.empty() && RE2::FullMatch(text, heading)) {
      for (const std::string_view word : split_words(text)) columns.emplace_back(word);
    } else if (in_matrix && RE2::FullMatch(text, row)) {
      read_row(split_words(text));
    } else if (RE2::PartialMatch(text, device, &name)) {
      if (model.empty()) model = printable(name);
    } else if (RE2::PartialMatch(text, error)) {
      keep_message(errors, text);
    } else if (line.unfinished && !text.starts_with("Performance can")) {
      cut_off = true;
    }
  }

  void start_matrix(std::string_view title) {
    end_matrix();
    in_matrix = true;
    is_bandwidth = contains(title, "(GB/s)");
    const bool one_row = contains(test, "all_to_one") || contains(test, "one_to_all");
    has_diagonal = contains(title, "GPU(row)") && contains(title, "GPU(column)") && !one_row;
    between_gpus = has_diagonal || one_row;
  }

  void read_row(const std::vector<std::string_view>& words) {
    ++rows;
    if (words.size() != columns.size() + 1) cut_off = true;
    if (!prints_sums) awaits_result = false;
    for (std::size_t at = 1; is_bandwidth && at < words.size(); ++at) {
      const std::string column = at <= columns.size() ? columns[at - 1] : std::to_string(at - 1);
      const std::optional<double> value = parse_finite(words[at]);
      if (!value || (has_diagonal && column == words[0])) continue;
      cells.push_back(
          {test, between_gpus, *value,
           fmt::format("{}{}row {}, column {}", host, host.empty() ? "" : ", ", words[0], column)});
    }
  }

  void end_matrix() {
    if (in_matrix && rows < (has_diagonal && !columns.empty() ? columns.size() : 1)) cut_off = true;
    in_matrix = false;
    columns.clear();
    rows = 0;
  }

  void end_test() {
    end_matrix();
    if (awaits_result) cut_off = true;
  }

  std::string host;
  std::string model;
  std::vector<CopyCell> cells;
  std::vector<std::string> errors;
  std::string test = "unnamed";
  std::vector<std::string> columns;
  std::size_t rows = 0;
  bool in_matrix = false;
  bool is_bandwidth = false;
  bool has_diagonal = false;
  bool between_gpus = false;
  bool awaits_result = false;
  // Early versions print no SUM line.
  bool prints_sums = false;
  bool cut_off = false;
};

bool claims_nvbandwidth(std::string_view head) {
  return mentions(head, R"(nvbandwidth Version: |memcpy .*\(column\).* bandwidth \(GB/s\)|)"
                        R"(Running \w+_(?:memcpy|latency)_\w+\.)");
}

// A test that ran several times, or on several hosts, is one test.
NvbandwidthReport read_nvbandwidth(TextSource& text) {
  NvbandwidthReport report{.complete = true};
  std::map<std::string, std::vector<double>> values;
  std::map<std::string, std::size_t> places;
  for (CopyParser& parser : read_by_host<CopyParser>(text)) {
    parser.end_test();
    if (report.model.empty()) report.model = parser.model;
    if (parser.cut_off || !parser.errors.empty()) report.complete = false;
    for (const std::string& error : parser.errors) keep_message(report.errors, error);
    for (const CopyCell& cell : parser.cells) {
      const auto [place, is_new] = places.emplace(cell.test, report.tests.size());
      if (is_new) report.tests.emplace_back();
      CopyTest& test = report.tests[place->second];
      if (is_new || cell.gb_per_s < test.min_gb_per_s) {
        test = {cell.test, cell.between_gpus, cell.gb_per_s, 0, cell.place};
      }
      values[cell.test].push_back(cell.gb_per_s);
    }
  }
  for (CopyTest& test : report.tests) {
    test.median_gb_per_s = distribution_of(values[test.name]).value_or(Distribution{}).median;
  }
  if (report.tests.empty() || text.gzip_was_cut_off()) report.complete = false;
  return report;
}

Inspection inspect_nvbandwidth(TextSource& text) {
  constexpr double uneven_below = 0.8;
  const NvbandwidthReport report = read_nvbandwidth(text);
  const auto rated = find_accelerator(report.model).value_or(Accelerator{}).link_gb_per_s;
  ToolAnswer answer{.notes = report.errors};
  answer.table.header = {"test", "slowest", "median", "maker's figure, one way"};
  std::map<std::string, double> minima;
  std::size_t uneven = 0;
  for (const CopyTest& test : report.tests) {
    minima[test.name] = test.min_gb_per_s;
    answer.table.rows.push_back({test.name, gigabytes_cell(test.min_gb_per_s),
                                 gigabytes_cell(test.median_gb_per_s),
                                 gigabytes_cell(test.between_gpus ? rated : std::nullopt)});
    if (test.min_gb_per_s >= uneven_below * test.median_gb_per_s) continue;
    ++uneven;
    answer.notes.push_back(fmt::format("{}: {} is over 20% below the median; check that GPU's link",
                                       test.name, test.slowest));
  }
  answer.headline = fmt::format("{}, {} with a slow path",
                                counted(report.tests.size(), "bandwidth test"), uneven);
  return answer.with(NvbandwidthSummary{report.tests.size(), minima, unless_empty(report.model),
                                        report.errors, report.complete},
                     report.complete);
}

}  // namespace

Format nvbandwidth_format() {
  return {"nvbandwidth", claims_nvbandwidth, inspect_nvbandwidth, Format::Role::tool};
}

}  // namespace shakedown::formats
