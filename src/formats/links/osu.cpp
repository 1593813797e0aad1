#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "document/cells.h"
#include "formats/links/runs.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

struct OsuRun {
  // "Latency", "Allreduce Latency".
  std::string test;
  std::int64_t rows = 0;
  std::optional<std::int64_t> max_size_bytes;
  std::optional<double> min_latency_us;
  std::optional<double> peak_gb_per_s;
  // Rows whose validation column says Fail.
  std::int64_t failed_rows = 0;
  std::vector<std::string> errors;
  // OSU prints no last line, so a cut between two rows cannot be seen.
  bool complete = false;

  double badness() const { return static_cast<double>(failed_rows); }
  std::string line() const {
    std::string text = test + ": " + counted(static_cast<std::size_t>(rows), "row");
    if (min_latency_us) text += ", " + microseconds_or_unknown(min_latency_us) + " at best";
    if (peak_gb_per_s) text += ", up to " + gigabytes_cell(peak_gb_per_s);
    if (failed_rows > 0) text += fmt::format("; {} FAILED validation", failed_rows);
    return text;
  }
};
SHAKEDOWN_FIELDS(OsuRun, test, rows, max_size_bytes, min_latency_us, peak_gb_per_s, failed_rows,
                 errors, complete)

struct OsuParser : RunsParser<OsuRun> {
  void read(const ToolLine& line) {
    static const Regex title(R"(# OSU \S+ (.*?) ?Test\b)");
    static const Regex row(R"((?:(\d{1,15})\s+)?(\d{1,15}\.\d+)(?:\s+(?:[-\d.]+|Pass|Fail))*)");
    static const Regex error(
        R"(MPI_ABORT|MPI_ERR_|BAD TERMINATION|exited on signal|)"
        R"(Segmentation fault|DATA VALIDATION ERROR|srun: error|\bCANCELLED AT)");
    const std::string_view text = trim(line.text);
    std::string size;
    std::string value;
    if (RE2::PartialMatch(text, title, &value)) {
      runs.push_back({.test = printable(value)});
      unit = Unit::none;
      decimals = 2;
    } else if (runs.empty()) {
      return;
    } else if (text.starts_with('#')) {
      if (contains(text, "(us)")) unit = Unit::microseconds;
      if (contains(text, "MB/s")) unit = Unit::megabytes_per_s;
      if (contains(text, "(us)") || contains(text, "MB/s")) sized = contains(text, "Size");
    } else if (RE2::FullMatch(text, row, &size, &value) && sized != size.empty() &&
               (!line.unfinished || value.size() - value.find('.') > decimals)) {
      decimals = value.size() - value.find('.') - 1;
      read_row(parse_integer(size), parse_finite(value).value_or(0), contains(text, "Fail"));
    } else if (error.is_in(text)) {
      keep_message(runs.back().errors, text);
    } else if (line.unfinished && text[0] >= '0' && text[0] <= '9') {
      runs.back().complete = false;
    }
  }

  void read_row(std::optional<std::int64_t> size, double value, bool failed) {
    OsuRun& last = runs.back();
    ++last.rows;
    if (failed) ++last.failed_rows;
    last.max_size_bytes = std::max(last.max_size_bytes, size);
    if (unit == Unit::microseconds) {
      last.min_latency_us = std::min(last.min_latency_us.value_or(value), value);
    } else if (unit == Unit::megabytes_per_s) {
      last.peak_gb_per_s = std::max(last.peak_gb_per_s.value_or(0), value / 1000);
    }
    last.complete = true;
  }

  enum class Unit { none, microseconds, megabytes_per_s };

  Unit unit = Unit::none;
  // A barrier's one row has no size.
  bool sized = true;
  // A last row with fewer was cut inside its number.
  std::size_t decimals = 2;
};

}  // namespace

Format osu_format() {
  return format_of_runs<OsuParser>(
      "osu", R"(# OSU \S+ .*Test\b)",
      "These are MPI's figures, not NCCL's. A point-to-point latency is one way.");
}

}  // namespace shakedown::formats
