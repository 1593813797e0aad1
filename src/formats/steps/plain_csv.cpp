#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "text/csv.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// The header line of the plain step log.
struct CsvHeader {
  char separator = ',';
  std::size_t width = 0;
  // The place of each known column, by its proper name.
  std::map<std::string, std::size_t> columns;
  std::vector<std::string> unknown_columns;
};

// Nothing unless the line names the columns of the step and its time.
std::optional<CsvHeader> header_split_at(char separator, std::string_view text,
                                         const Location& where) {
  const std::vector<std::string> cells = split_cells(text, separator);
  CsvHeader header{separator, cells.size(), {}, {}};
  std::optional<std::string> twice;
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const std::string key = column_key(cells[at]);
    const auto* name = std::ranges::find(step_fields, key, column_key);
    if (name == step_fields.end()) {
      if (!key.empty()) header.unknown_columns.push_back(cells[at]);
    } else if (!header.columns.emplace(*name, at).second) {
      twice = *name;
    }
  }
  const auto has = [&](const char* name) { return header.columns.contains(name); };
  if (!has("step") || !(has("step_time_s") || has("step_time_ms"))) return std::nullopt;
  if (twice) throw bad_input(where, "there are two columns " + *twice, "remove or rename one");
  return header;
}

// "# global_batch: 256". Any other comment is only a comment.
void read_csv_setting(std::string_view comment, Timeline& timeline) {
  static const RE2 key_and_value(R"("?#\s*([\w -]+?)\s*[:=]\s*(.*?)["\s,;]*)");
  std::string key;
  std::string value;
  if (!RE2::FullMatch(comment, key_and_value, &key, &value)) return;
  if (column_key(key) == column_key("total_steps")) {
    timeline.log().total_steps = count_in(plain_number(value, '.'));
  }
  for (const std::string name :
       {setting::warmup, setting::global_batch, setting::gradient_accumulation,
        setting::sequence_length, setting::precision, setting::checkpoint_policy,
        setting::data_snapshot, setting::storage_location, setting::world_size,
        setting::software}) {
    if (column_key(name) != column_key(key) || value.empty()) continue;
    if (const auto count = count_in(plain_number(value, '.'));
        count && name != setting::software && name != setting::data_snapshot) {
      value = std::to_string(*count);
    }
    timeline.set(name, name == setting::precision ? canonical_precision(value) : value);
  }
}

class CsvSteps {
 public:
  explicit CsvSteps(Feed feed) : feed_(feed) {}

  bool operator()(const JobLine& line, Timeline& timeline) {
    // Output that shakedown has saved is read as it was when the job ran.
    if (!line.printer.empty()) feed_ = Feed::live;
    static const Regex of_interest("(?i)#|step.?.?time");
    const bool special = of_interest.is_in(line.text);
    if (!special && !timeline.is_recognised()) return false;
    const std::string_view text = split_rank_label(line.text).text;
    if (special && read_header(text, line, timeline)) return false;
    if (trim(text).starts_with('#') || text.starts_with("\"#")) {
      read_csv_setting(text, timeline);
      return false;
    }
    if (!timeline.is_recognised()) return false;
    cells_ = split_cells(text, header_.separator);
    while (cells_.size() > header_.width && cells_.back().empty()) cells_.pop_back();
    if (std::ranges::all_of(cells_, &std::string::empty)) return false;
    if (feed_ == Feed::live ? is_whole_row() : is_meant_as_row(text)) {
      read_row(line, timeline);
      return true;
    }
    if (feed_ == Feed::file && !std::exchange(passed_over_text_, true)) {
      timeline.warn(fmt::format("{}: passed over {} and any later line that is no row",
                                to_string(line.where()), in_quotes(text)));
    }
    return false;
  }

 private:
  bool read_header(std::string_view text, const JobLine& line, Timeline& timeline) {
    std::optional<CsvHeader> header;
    for (const char mark : {',', ';', '\t', '|'}) {
      if (!header && contains(text, {&mark, 1})) header = header_split_at(mark, text, line.where());
    }
    if (!header) return false;
    timeline.recognise();
    header_ = *header;
    if (!header_.unknown_columns.empty()) {
      timeline.warn(fmt::format(
          "{}: passed over the columns {}; those read are step, step_time_s, tokens, samples, "
          "timestamp, status and loss",
          line.source, list_briefly(header_.unknown_columns)));
    }
    return true;
  }

  std::string time_column() const {
    return header_.columns.contains("step_time_s") ? "step_time_s" : "step_time_ms";
  }

  std::string_view cell(const std::string& name) const {
    const auto found = header_.columns.find(name);
    if (found == header_.columns.end() || found->second >= cells_.size()) return {};
    return cells_[found->second];
  }

  bool holds_number(const std::string& name) const {
    return parse_finite(plain_number(cell(name), ',')) || is_not_finite(cell(name));
  }

  // Ranks that print at once can run their lines together.
  bool is_whole_row() const {
    Sighting ignored;
    return cells_.size() == header_.width && count_in(cell("step")) &&
           holds_number(time_column()) && apply_status(cell("status"), ignored);
  }

  // As against a footer, a totals row or the rest of a job's output.
  bool is_meant_as_row(std::string_view text) const {
    static const RE2 summary(
        "(?i)(?:grand |sub)?(?:totals?|sum|mean|average|avg|median|min|max):?");
    static const Regex two_numbers(R"(^\s*\d+\s*[\s,;|]\s*\d*[.,]?\d+\s*(?:$|[,;|]))");
    if (RE2::FullMatch(cells_[0], summary)) return false;
    return holds_number("step") || holds_number(time_column()) || two_numbers.is_in(text);
  }

  Error bad_cell(const std::string& name, const std::string& wanted, const JobLine& line) const {
    return bad_input(line.where(),
                     name + " is " + (cell(name).empty() ? "empty" : in_quotes(cell(name))),
                     "write " + wanted + " there, or remove the row");
  }

  // The step times show whether the file has decimal commas, and all of them must agree.
  void learn_decimal_mark(const JobLine& line) {
    static const RE2 could_be_thousands(R"([1-9]\d{0,2}[.,]\d{3})");
    const std::string time(cell(time_column()));
    const std::size_t at = time.find_last_of(".,");
    if (at == std::string::npos) return;
    const bool foreign = (time[at] == ',') != (header_.separator == ';');
    const bool unsure = foreign && !decimal_mark_ && time_column() == "step_time_ms" &&
                        RE2::FullMatch(time, could_be_thousands);
    if (unsure || decimal_mark_.value_or(time[at]) != time[at]) {
      throw bad_input(line.where(),
                      fmt::format("cannot tell whether the '{}' in {} marks decimals or thousands",
                                  time[at], in_quotes(time)),
                      "write all step times with a decimal point and no thousands separator");
    }
    decimal_mark_ = time[at];
  }

  std::string number(const std::string& name) const {
    return plain_number(cell(name), decimal_mark_.value_or(header_.separator == ';' ? ',' : '.'));
  }

  // A column is filled in every row or in none, or the work would be counted wrong.
  std::optional<double> work(const std::string& name, bool failed, const JobLine& line) {
    if (!header_.columns.contains(name) || (failed && cell(name).empty())) return std::nullopt;
    const bool filled = !cell(name).empty();
    const bool first_filled = filled_.try_emplace(name, filled).first->second;
    const std::optional<double> amount = parse_finite(number(name));
    if (filled != first_filled || (filled && amount.value_or(-1) < 0)) {
      throw bad_input(line.where(), name + " is " + in_quotes(cell(name)),
                      "give the " + name + " of the step as a number in every row, or in none");
    }
    return amount;
  }

  Sighting sighting_in_row(const JobLine& line) {
    Sighting sighting;
    if (!apply_status(cell("status"), sighting)) {
      throw bad_cell("status", "ok, failed or retried", line);
    }
    learn_decimal_mark(line);
    const auto step = count_in(number("step"));
    if (!step) throw bad_cell("step", "a whole number", line);
    sighting.step = *step;
    const double time = parse_finite(number(time_column())).value_or(-1);
    if (time < 0 || (time == 0 && !sighting.marked_failed)) {
      throw bad_cell(time_column(), "a time above 0, as a plain number,", line);
    }
    sighting.step_time_s = time_column() == "step_time_s" ? time : time / 1000;
    sighting.tokens = work("tokens", sighting.marked_failed, line);
    sighting.samples = work("samples", sighting.marked_failed, line);
    sighting.nan_losses = nan_losses_in(cell("loss"));
    if (cell("timestamp").empty()) return sighting;
    sighting.timestamp_s = timestamp_in(number("timestamp"));
    if (!sighting.timestamp_s) {
      throw bad_cell("timestamp", "seconds since 1970 or a time like 2025-03-04T09:00:37Z", line);
    }
    return sighting;
  }

  void read_row(const JobLine& line, Timeline& timeline) {
    const std::size_t cells = cells_.size();
    const bool lacks_only_status = cells + 1 == header_.width &&
                                   header_.columns.contains("status") &&
                                   header_.columns.at("status") == cells;
    if (cells != header_.width && !lacks_only_status) {
      throw bad_input(
          line.where(),
          fmt::format("the row has {}, the header {}", counted(cells, "cell"), header_.width),
          "correct the row; decimal commas need semicolons between the cells");
    }
    Sighting sighting = sighting_in_row(line);
    const std::vector<StepRecord>& records = timeline.log().records;
    if (feed_ == Feed::file && !records.empty()) {
      const StepRecord& newest = records.back();
      if (sighting.step == newest.step && newest.failed > 0) sighting.marked_retried = true;
      if (sighting.step < records.front().step && records.size() == 1) {
        throw bad_input(line.where(), "the steps are not in rising order",
                        "sort the rows in the order in which the steps ran");
      }
    }
    if (!timeline.add(sighting, line) && feed_ == Feed::file && !std::exchange(repeated_, true)) {
      timeline.warn(fmt::format(
          "{}: step {} was passed already, so this row and any like it are taken as another "
          "rank's and left out; give a step that ran again the status retried",
          to_string(line.where()), sighting.step));
    }
  }

  Feed feed_;
  CsvHeader header_;
  std::vector<std::string> cells_;
  std::optional<char> decimal_mark_;
  std::map<std::string, bool> filled_;
  bool passed_over_text_ = false;
  bool repeated_ = false;
};

}  // namespace

StepFormat csv_steps(Feed feed) {
  return {"csv", CsvSteps(feed), "print a row for every step under the header step,step_time_s"};
}

}  // namespace shakedown::formats
