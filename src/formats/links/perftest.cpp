
#include <algorithm>
#include <cmath>
#include <map>

#include "core/text.h"
#include "document/cells.h"
#include "formats/links/runs.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// Older releases call it MB/sec.
constexpr double bits_in_a_mebibyte = 8.0 * (1 << 20);
// Of the dashes that end a run.
constexpr std::size_t rule_length = 87;

struct PerftestRun {
  // "RDMA_Write BW", "Send Latency".
  std::optional<std::string> test;
  std::optional<std::string> device;
  std::int64_t rows = 0;
  std::optional<std::int64_t> max_size_bytes;
  // The highest of the sizes' averages. A bidirectional test adds up both directions.
  std::optional<double> average_bits_per_s;
  // The lowest of the sizes' averages.
  std::optional<double> min_latency_us;
  std::vector<std::string> errors;
  bool complete = false;

  // A rate comes before a latency.
  std::pair<bool, double> badness() const {
    return {average_bits_per_s.has_value(),
            average_bits_per_s ? -*average_bits_per_s : min_latency_us.value_or(-1)};
  }
  std::string line() const {
    const std::string name = test.value_or("perftest") + (device ? " on " + *device : "") + ": ";
    if (average_bits_per_s) return name + format_bandwidth({*average_bits_per_s});
    return name + (min_latency_us ? microseconds_or_unknown(min_latency_us) : "no result");
  }
};
SHAKEDOWN_FIELDS(PerftestRun, test, device, rows, max_size_bytes, average_bits_per_s,
                 min_latency_us, errors, complete)

struct PerftestParser : RunsParser<PerftestRun> {
  void read(const ToolLine& line) {
    static const Regex title(R"(((?:RDMA_\w+|Send|Atomic)[\w ]* (?:BW|Latency)[\w ]*?) Test)");
    static const Regex device(R"(\bDevice\s+: (\S+))");
    static const Regex error(R"(^(?:Couldn't|Unable to|Failed (?:status|to)|Completion with error|)"
                             R"(Problems with|Did not get|Port number \d+ state|ethernet_\w+: ))");
    const std::string_view text = trim(line.text);
    if (const Groups test = title.full_match(text)) {
      begin_run().test = printable(test[1]);
    } else if (text.starts_with("#bytes")) {
      read_header(text);
    } else if (error.is_in(text)) {
      keep_message((runs.empty() ? begin_run() : runs.back()).errors, text);
    } else if (is_json || contains(text, "test_info")) {
      read_keys(text);
    } else if (runs.empty()) {
      return;
    } else if (const Groups name = device.search(text)) {
      runs.back().device = printable(name[1]);
    } else if (text.starts_with("-----")) {
      runs.back().complete =
          runs.back().rows > 0 && (!line.unfinished || text.size() >= rule_length);
    } else if (column > 0 && !line.unfinished) {
      read_row(split_words(text));
    }
  }

  PerftestRun& begin_run() {
    column = 0;
    is_json = false;
    return runs.emplace_back();
  }

  void read_header(std::string_view text) {
    if (runs.empty() || runs.back().complete) begin_run();
    bits_per_unit = contains(text, "average[Gb/sec]") ? 1e9
                    : contains(text, "BW average[M")  ? bits_in_a_mebibyte
                                                      : 0;
    // A latency test that ran for a time has no other column than its average.
    column = bits_per_unit > 0 ? 3 : !contains(text, "t_avg") ? 0 : contains(text, "t_min") ? 5 : 2;
  }

  void read_row(const std::vector<std::string_view>& words) {
    if (words.size() <= column || !parse_integer(words[0]) || !parse_integer(words[1])) return;
    const std::optional<double> value = parse_finite(words[column]);
    if (value >= 0) add_row(parse_integer(words[0]), *value);
  }

  void add_row(std::optional<std::int64_t> size, double value) {
    PerftestRun& last = runs.back();
    ++last.rows;
    last.complete = false;
    last.max_size_bytes = std::max(last.max_size_bytes, size);
    if (bits_per_unit > 0) {
      last.average_bits_per_s =
          std::max(last.average_bits_per_s.value_or(0), value * bits_per_unit);
    } else {
      last.min_latency_us = std::min(last.min_latency_us.value_or(value), value);
    }
  }

  // Older releases' JSON has no quotes, so no JSON parser reads it.
  void read_keys(std::string_view text) {
    static const Regex entry(R"re("?(\w+)"?\s*:\s*"?([\w.+-]*)|(\}))re");
    re2::StringPiece rest{text};
    for (std::string key, value, end; RE2::FindAndConsume(&rest, entry, &key, &value, &end);) {
      if (key == "test_info") begin_run();
      is_json = is_json || key == "test_info";
      if (!is_json) continue;
      if (key == "test") runs.back().test = replace_all(value, "_Test", "");
      if (key == "Device") runs.back().device = value;
      if (const std::optional<double> number = parse_finite(value); number >= 0)
        keys[key] = *number;
      if (!end.empty()) end_object();
    }
  }

  void end_object() {
    if (keys.contains("MsgSize") && (keys.contains("BW_average") || keys.contains("t_avg"))) {
      const bool is_rate = keys.contains("BW_average");
      const double value = keys[is_rate ? "BW_average" : "t_avg"];
      // The file names no unit, but the rate of messages tells which it is.
      const double unit = keys["MsgRate"] * 8e6 * keys["MsgSize"] / value;
      bits_per_unit = !is_rate                                     ? 0
                      : unit > std::sqrt(1e9 * bits_in_a_mebibyte) ? 1e9
                                                                   : bits_in_a_mebibyte;
      if (!is_rate || unit > 0) {
        add_row(static_cast<std::int64_t>(std::min(keys["MsgSize"], 1e15)), value);
        runs.back().complete = true;
      } else {
        keep_message(runs.back().errors, "it has no MsgRate, so the unit of its rate is unknown");
      }
      is_json = false;
    }
    keys.clear();
  }

  // Of the average, from 0. It is 0 before a header.
  std::size_t column = 0;
  // 0 for a latency.
  double bits_per_unit = 0;
  bool is_json = false;
  std::map<std::string, double> keys;
};

}  // namespace

Format perftest_format() {
  return format_of_runs<PerftestParser>(
      "perftest", R"(#bytes\s+#iterations\s|Dual.port"?\s*: )",
      "With large messages a sound adapter reaches 90% of its line rate, which a "
      "bidirectional test counts twice.");
}

}  // namespace shakedown::formats
