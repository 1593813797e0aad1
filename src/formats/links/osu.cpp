#include "formats/links/osu.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/text.h"
#include "formats/links/runs_by_host.h"

namespace shakedown::formats {
namespace {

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

}  // namespace

bool claims_osu(std::string_view head) { return mentions(head, R"(# OSU \S+ .*Test\b)"); }

std::vector<OsuRun> read_osu(TextSource& text) { return runs_by_host<OsuParser>(text); }

}  // namespace shakedown::formats
