#include <fmt/format.h>

#include <utility>

#include "core/text.h"
#include "document/cells.h"
#include "formats/links/runs.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// Whole round trips, though sockperf prints halves by default.
struct SockperfRun {
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::string> protocol;
  std::optional<std::int64_t> samples;
  std::optional<std::int64_t> dropped;
  std::optional<double> rtt_min_us;
  std::optional<double> rtt_median_us;
  std::optional<double> rtt_p99_us;
  std::optional<double> rtt_max_us;
  std::vector<std::string> errors;
  bool complete = false;

  double badness() const { return rtt_median_us.value_or(0); }
  std::string line() const {
    return fmt::format("{}: median round trip {}, p99 {}; dropped {}", route_of(from, to),
                       microseconds_or_unknown(rtt_median_us), microseconds_or_unknown(rtt_p99_us),
                       count_cell(dropped));
  }
};
SHAKEDOWN_FIELDS(SockperfRun, from, to, protocol, samples, dropped, rtt_min_us, rtt_median_us,
                 rtt_p99_us, rtt_max_us, errors, complete)

struct SockperfParser : RunsParser<SockperfRun> {
  void read(const ToolLine& line) {
    static const Regex server(R"((?:IP|ADDR) = (\S+) .*# (TCP|UDP))");
    static const Regex average(R"(====> avg-(lat|rtt))");
    static const Regex dropped(R"(# dropped (?:messages|packets) = (\d{1,15});)");
    static const Regex total(R"(Total (\d{1,15}) observations)");
    static const Regex figure(
        R"(---> (?:<(MIN|MAX)> observation|percentile +([\d.]+)) = +(\d{1,12}\.\d{3}))");
    static const Regex error(R"(sockperf: *(ERROR.*|No messages were received.*))");
    if (contains(line.text, "== version #")) {
      end();
      current();
    } else if (const Groups peer = server.search(line.text)) {
      if (run && run->samples) end();
      current().to = printable(peer[1]);
      current().protocol = to_lower(peer[2]);
    } else if (contains(line.text, "[Total Run]")) {
      current();
    } else if (const Groups mean = average.search(line.text)) {
      if (run && run->samples) end();
      trips_per_figure = mean[1] == "rtt" ? 1 : 2;
    } else if (contains(line.text, "Summary: Round trip is")) {
      trips_per_figure = 1;
    } else if (const Groups lost = dropped.search(line.text)) {
      current().dropped = lost.integer(1);
    } else if (const Groups samples = total.search(line.text)) {
      current().samples = samples.integer(1);
    } else if (const Groups time = figure.search(line.text)) {
      const double rtt_us = time.number(3) * trips_per_figure;
      if (time[1] == "MIN") current().rtt_min_us = rtt_us;
      if (time[1] == "MAX") current().rtt_max_us = rtt_us;
      if (time.number(2) == 50) current().rtt_median_us = rtt_us;
      if (time.number(2) == 99) current().rtt_p99_us = rtt_us;
    } else if (const Groups words = error.search(line.text)) {
      keep_message(current().errors, words[1]);
    }
  }

  void end() {
    trips_per_figure = 2;
    if (!run) return;
    run->complete = run->rtt_min_us && run->errors.empty();
    runs.push_back(std::move(*run));
    run.reset();
  }

  double trips_per_figure = 2;
};

}  // namespace

Format sockperf_format() {
  return format_of_runs<SockperfParser>(
      "sockperf",
      R"(sockperf: (?:== version|====> avg-|---> |ERROR|\[Total Run)|sockperf\[CLIENT\])",
      "These are whole round trips; sockperf prints halves unless it ran with --full-rtt.");
}

}  // namespace shakedown::formats
