#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/text.h"
#include "document/cells.h"
#include "formats/links/runs.h"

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

struct OsuParser {
  void read(const ToolLine& line) {
    static const RE2 title(R"(# OSU \S+ (.*?) ?Test\b)", RE2::Latin1);
    static const RE2 row(R"((?:(\d{1,15})\s+)?(\d{1,15}\.\d+)(?:\s+(?:[-\d.]+|Pass|Fail))*)",
                         RE2::Latin1);
    static const RE2 error(R"(MPI_ABORT|MPI_ERR_|BAD TERMINATION|exited on signal|)"
                           R"(Segmentation fault|DATA VALIDATION ERROR|srun: error|\bCANCELLED AT)",
                           RE2::Latin1);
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
    } else if (RE2::PartialMatch(text, error)) {
      keep_message(runs.back().errors, text);
    } else if (line.unfinished && text[0] >= '0' && text[0] <= '9') {
      runs.back().complete = false;
    }
  }

  void read_row(std::optional<std::int64_t> size, double value, bool failed) {
    OsuRun& run = runs.back();
    ++run.rows;
    if (failed) ++run.failed_rows;
    run.max_size_bytes = std::max(run.max_size_bytes, size);
    if (unit == Unit::microseconds) {
      run.min_latency_us = std::min(run.min_latency_us.value_or(value), value);
    } else if (unit == Unit::megabytes_per_s) {
      run.peak_gb_per_s = std::max(run.peak_gb_per_s.value_or(0), value / 1000);
    }
    run.complete = true;
  }

  void end() {
    for (OsuRun& run : runs) run.complete = run.complete && run.errors.empty();
  }

  enum class Unit { none, microseconds, megabytes_per_s };

  std::string host;
  std::vector<OsuRun> runs;
  Unit unit = Unit::none;
  // A barrier's one row has no size.
  bool sized = true;
  // A last row with fewer was cut inside its number.
  std::size_t decimals = 2;
};

bool claims_osu(std::string_view head) { return mentions(head, R"(# OSU \S+ .*Test\b)"); }

Inspection inspect_osu(TextSource& text) {
  return inspect_runs(text, OsuParser{},
                      "These are MPI's figures, not NCCL's. A point-to-point latency is one way.");
}

}  // namespace

Format osu_format() { return {"osu", claims_osu, inspect_osu, Format::Role::tool}; }

}  // namespace shakedown::formats
