#include <fmt/format.h>

#include <map>

#include "core/distribution.h"
#include "core/hardware.h"
#include "core/text.h"
#include "formats/format.h"
#include "formats/tool_lines.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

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
  // "row 6, column 0".
  std::string place;
};

struct CopyParser {
  void read(const ToolLine& line) {
    static const Regex running(R"(Running (\w+)\.)");
    static const Regex device(
        R"(^(?:Device \d+|Process \d+ \(.*\): device \d+): (.*?)(?: \(.*)?$)");
    static const Regex heading(R"(\d+(?:\s+\d+)*)");
    static const Regex row(R"(\d+(?:\s+(?:\d{1,9}\.\d\d+|N/A))+)");
    static const Regex error(
        R"(CUDA_ERROR|cudaError|NVML_ERROR|^ERROR|Invalid value when|ASSERT in)");
    const std::string_view text = trim(line.text);
    if (const Groups name = running.full_match(text)) {
      end_test();
      test = name[1];
      awaits_result = true;
    } else if (text.starts_with("Waiv") || text.starts_with("SUM ")) {
      end_matrix();
      awaits_result = false;
      prints_sums = prints_sums || text.starts_with("SUM ");
    } else if (contains(text, "(GB/s)") || contains(text, "(ns)")) {
      start_matrix(text);
    } else if (in_matrix && columns.empty() && heading.matches(text)) {
      for (const std::string_view word : split_words(text)) columns.emplace_back(word);
    } else if (in_matrix && row.matches(text)) {
      read_row(split_words(text));
    } else if (const Groups gpu = device.search(text)) {
      if (model.empty()) model = printable(gpu[1]);
    } else if (error.is_in(text)) {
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

Inspection inspect_nvbandwidth(TextSource& text) {
  constexpr double uneven_below = 0.8;
  NvbandwidthSummary summary{.complete = true};
  // A test that ran several times, or on several hosts, is one test.
  std::map<std::string, std::vector<double>> rates;
  std::map<std::string, std::size_t> places;
  std::vector<CopyCell> slowest_of_tests;
  for (CopyParser& parser : read_by_host<CopyParser>(text)) {
    parser.end_test();
    if (!summary.model) summary.model = unless_empty(parser.model);
    if (parser.cut_off || !parser.errors.empty()) summary.complete = false;
    for (const std::string& error : parser.errors) keep_message(summary.errors, error);
    for (const CopyCell& cell : parser.cells) {
      const auto [place, is_new] = places.emplace(cell.test, slowest_of_tests.size());
      if (is_new) slowest_of_tests.push_back(cell);
      CopyCell& slowest = slowest_of_tests[place->second];
      if (cell.gb_per_s < slowest.gb_per_s) slowest = cell;
      rates[cell.test].push_back(cell.gb_per_s);
    }
  }
  if (rates.empty() || text.gzip_was_cut_off()) summary.complete = false;
  summary.bandwidth_tests = rates.size();
  const auto rated =
      find_accelerator(summary.model.value_or("")).value_or(Accelerator{}).link_gb_per_s;
  ToolAnswer answer{.notes = summary.errors};
  answer.table.header = {"test", "slowest", "median", "maker's figure, one way"};
  for (const CopyCell& slowest : slowest_of_tests) {
    const double median = distribution_of(rates[slowest.test]).value_or(Distribution{}).median;
    summary.min_gb_per_s[slowest.test] = slowest.gb_per_s;
    answer.table.rows.push_back({slowest.test, gigabytes_cell(slowest.gb_per_s),
                                 gigabytes_cell(median),
                                 gigabytes_cell(slowest.between_gpus ? rated : std::nullopt)});
    if (slowest.gb_per_s >= uneven_below * median) continue;
    answer.notes.push_back(fmt::format("{}: {} is over 20% below the median; check that GPU's link",
                                       slowest.test, slowest.place));
  }
  answer.headline = fmt::format("{}, {} with a slow path", counted(rates.size(), "bandwidth test"),
                                answer.notes.size() - summary.errors.size());
  return answer.with(summary, summary.complete);
}

}  // namespace

Format nvbandwidth_format() {
  return {"nvbandwidth", claims_nvbandwidth, inspect_nvbandwidth, Format::Role::tool};
}

}  // namespace shakedown::formats
