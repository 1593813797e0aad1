#include <fmt/format.h>
#include <re2/re2.h>

#include <utility>

#include "core/text.h"
#include "document/cells.h"
#include "formats/links/runs.h"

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

struct SockperfParser {
  void read(const ToolLine& line) {
    static const RE2 server(R"((?:IP|ADDR) = (\S+) .*# (TCP|UDP))", RE2::Latin1);
    static const RE2 average(R"(====> avg-(lat|rtt))", RE2::Latin1);
    static const RE2 dropped(R"(# dropped (?:messages|packets) = (\d{1,15});)", RE2::Latin1);
    static const RE2 total(R"(Total (\d{1,15}) observations)", RE2::Latin1);
    static const RE2 figure(
        R"(---> (?:<(MIN|MAX)> observation|percentile +([\d.]+)) = +(\d{1,12}\.\d{3}))",
        RE2::Latin1);
    static const RE2 error(R"(sockperf: *(ERROR.*|No messages were received.*))", RE2::Latin1);
    std::string a;
    std::string b;
    double microseconds = 0;
    if (contains(line.text, "== version #")) {
      end();
      current();
    } else if (RE2::PartialMatch(line.text, server, &a, &b)) {
      if (run && run->samples) end();
      current().to = printable(a);
      current().protocol = to_lower(b);
    } else if (contains(line.text, "[Total Run]")) {
      current();
    } else if (RE2::PartialMatch(line.text, average, &a)) {
      if (run && run->samples) end();
      trips_per_figure = a == "rtt" ? 1 : 2;
    } else if (contains(line.text, "Summary: Round trip is")) {
      trips_per_figure = 1;
    } else if (RE2::PartialMatch(line.text, dropped, &a)) {
      current().dropped = parse_integer(a);
    } else if (RE2::PartialMatch(line.text, total, &a)) {
      current().samples = parse_integer(a);
    } else if (RE2::PartialMatch(line.text, figure, &a, &b, &microseconds)) {
      read_figure(a, parse_finite(b), microseconds * trips_per_figure);
    } else if (RE2::PartialMatch(line.text, error, &a)) {
      keep_message(current().errors, a);
    }
  }

  void read_figure(const std::string& extreme, std::optional<double> percentile, double rtt_us) {
    if (extreme == "MIN") current().rtt_min_us = rtt_us;
    if (extreme == "MAX") current().rtt_max_us = rtt_us;
    if (percentile == 50.0) current().rtt_median_us = rtt_us;
    if (percentile == 99.0) current().rtt_p99_us = rtt_us;
  }

  SockperfRun& current() {
    return run ? *run : run.emplace(SockperfRun{.from = unless_empty(host)});
  }

  void end() {
    trips_per_figure = 2;
    if (!run) return;
    run->complete = run->rtt_min_us && run->errors.empty();
    runs.push_back(std::move(*run));
    run.reset();
  }

  std::string host;
  std::vector<SockperfRun> runs;
  std::optional<SockperfRun> run;
  double trips_per_figure = 2;
};

bool claims_sockperf(std::string_view head) {
  return mentions(
      head, R"(sockperf: (?:== version|====> avg-|---> |ERROR|\[Total Run)|sockperf\[CLIENT\])");
}

Inspection inspect_sockperf(TextSource& text) {
  return inspect_runs(
      text, SockperfParser{},
      "These are whole round trips; sockperf prints halves unless it ran with --full-rtt.");
}

}  // namespace

Format sockperf_format() {
  return {"sockperf", claims_sockperf, inspect_sockperf, Format::Role::tool};
}

}  // namespace shakedown::formats
