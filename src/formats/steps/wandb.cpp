#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/text.h"
#include "formats/steps/metrics.h"
#include "formats/steps/step_format.h"
#include "text/csv.h"
#include "text/json_cursor.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// The cells of one row by their names, without the empty ones.
using HistoryCells = std::map<std::string, std::string>;

// The job's own counters first: W&B's counts the calls of log(), unless it is told the step.
const std::vector<std::string> history_counters = {"train/global_step",
                                                   "trainer/global_step",
                                                   "global_step",
                                                   "iteration",
                                                   "step",
                                                   "_step",
                                                   "Step"};

bool is_history_column(const std::string& name) {
  return is_step_metric(name) || name == "_timestamp" || name == "_runtime" ||
         std::ranges::count(history_counters, name) > 0;
}

HistoryCells history_json_cells(std::string_view line, const Location& where) {
  HistoryCells cells;
  try {
    JsonCursor(line).members([&](std::string_view key, std::string_view value) {
      const std::string name = replace_all(key, "\\/", "/");
      if (value != "null" && is_history_column(name)) cells[name] = value;
    });
  } catch (const JsonCursor::Fault&) {
    throw bad_input(where, "the line is not a JSON object", "export the history again");
  }
  return cells;
}

class HistoryTable {
 public:
  HistoryTable(std::string_view header, const Location& where) {
    const auto count = [&](char mark) { return std::ranges::count(header, mark); };
    for (const char mark : {';', '\t'}) {
      if (count(mark) > count(separator_)) separator_ = mark;
    }
    for (std::string name : split_cells(header, separator_)) {
      // A chart's export has "RUN - SERIES".
      if (const std::size_t dash = name.rfind(" - "); dash != std::string::npos) {
        name.erase(0, dash + 3);
      }
      if (is_step_metric(name) && std::ranges::count(names_, name) > 0) {
        throw bad_input(where, "the export holds " + name + " of several runs",
                        "export each run to a file of its own");
      }
      names_.push_back(is_history_column(name) ? name : "");
    }
  }

  HistoryCells cells(std::string_view line, const Location& where) const {
    const std::vector<std::string> row = split_cells(line, separator_);
    HistoryCells cells;
    if (std::ranges::all_of(row, &std::string::empty)) return cells;
    if (row.size() != names_.size()) {
      throw bad_input(
          where,
          fmt::format("the row has {}, the header {}", counted(row.size(), "cell"), names_.size()),
          "correct the row, or export the history again");
    }
    for (std::size_t at = 0; at < row.size(); ++at) {
      if (names_[at].empty() || row[at].empty()) continue;
      const bool decimal_comma = separator_ != ',' && contains(row[at], ",");
      cells[names_[at]] = decimal_comma ? plain_number(row[at], ',') : row[at];
    }
    return cells;
  }

 private:
  char separator_ = ',';
  std::vector<std::string> names_;
};

std::optional<MetricRow> history_row(const HistoryCells& cells, const std::string& counter,
                                     const Location& where) {
  if (!cells.contains(counter)) return std::nullopt;
  MetricRow row{.line = where.line};
  for (const auto& [name, text] : cells) {
    const std::optional<double> number =
        is_not_finite(text) ? std::numeric_limits<double>::quiet_NaN() : parse_finite(text);
    if (!number || (name == counter && !count_in(text))) {
      throw bad_input(where, name + " is " + in_quotes(text), "write a number, or remove the row");
    }
    if (name == counter) row.step = count_in(text).value_or(0);
    // The cells are in the order of their names, so the finer _timestamp wins.
    if (name == "_runtime" || name == "_timestamp") row.timestamp_s = timestamp_in(text);
    if (is_step_metric(name)) row.values[name] = *number;
  }
  return row;
}

bool starts_history(std::string_view head) {
  static const Regex first_line(
      R"re(^\s*(?:\{[^\n]*"_step"\s*:|(?:[^\n\r{]*[,;\t])?"?_step"?[,;\t\r\n])re"
      R"re(|"?(?:Step|[\w/]*global_step)"?[,;\t][^\n\r]* - [^\n\r]*__MIN))re");
  return first_line.is_in(head);
}

}  // namespace

// A title or a comment may come first.
bool is_wandb_history(std::string_view head) {
  for (int line = 0; line < 8; ++line) {
    if (starts_history(head)) return true;
    const std::size_t end = head.find_first_of("\r\n");
    if (end == std::string_view::npos) break;
    head = trim(head.substr(end));
  }
  return false;
}

StepLog read_wandb_history(TextSource& text) {
  const std::string source = text.where().file;
  bool started = false;
  std::optional<HistoryTable> table;
  std::vector<std::pair<std::size_t, HistoryCells>> lines;
  bool cut_off = false;
  while (const auto line = text.next_line()) {
    if (trim(*line).empty() || line->starts_with("```")) continue;
    if (!started) {
      started = starts_history(std::string(*line) + "\n");
      if (started && !trim(*line).starts_with('{')) table.emplace(*line, text.where());
      if (!started || table) continue;
    }
    try {
      lines.emplace_back(text.line_number(), table ? table->cells(*line, text.where())
                                                   : history_json_cells(*line, text.where()));
    } catch (const Error&) {
      if (!text.line_was_unfinished()) throw;
      cut_off = true;
    }
  }
  const auto counter = std::ranges::find_if(history_counters, [&](const std::string& name) {
    return std::ranges::any_of(lines, [&](const auto& line) { return line.second.contains(name); });
  });
  std::vector<MetricRow> rows;
  for (const auto& [number, cells] : lines) {
    if (counter == history_counters.end()) break;
    if (auto row = history_row(cells, *counter, {source, number})) rows.push_back(std::move(*row));
  }
  StepLog log = step_log_from_metrics(rows, source, "wandb");
  if (cut_off || text.gzip_was_cut_off()) {
    log.warnings.push_back(to_string(text.where()) + ": the export is cut off here");
  }
  return log;
}

}  // namespace shakedown::formats
