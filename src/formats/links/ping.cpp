#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/text.h"
#include "document/cells.h"
#include "formats/links/runs.h"

namespace shakedown::formats {
namespace {

struct PingRun {
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::int64_t> sent;
  std::int64_t received = 0;
  std::optional<double> rtt_min_us;
  std::optional<double> rtt_mean_us;
  std::optional<double> rtt_max_us;
  std::vector<std::string> errors;
  bool complete = false;

  std::int64_t lost() const { return sent.value_or(received) - received; }
  double badness() const { return static_cast<double>(lost()) * 1e9 + rtt_mean_us.value_or(0); }
  std::string line() const {
    return fmt::format("{}: {} of {} answered{}; round trip {} on average, {} at worst",
                       route_of(from, to), received, count_cell(sent),
                       lost() > 0 ? fmt::format(", {} LOST", lost()) : "",
                       microseconds_or_unknown(rtt_mean_us), microseconds_or_unknown(rtt_max_us));
  }
};
SHAKEDOWN_FIELDS(PingRun, from, to, sent, received, rtt_min_us, rtt_mean_us, rtt_max_us, errors,
                 complete)

// Some locales write a decimal comma.
double ping_microseconds(std::string_view milliseconds) {
  return parse_finite(replace_all(milliseconds, ",", ".") + "e3").value_or(0);
}

// Tells what is left of ping's own line from, say, a shell's prompt.
bool starts_a_ping_line(std::string_view text) {
  const auto fits = [&](std::string_view word) {
    return text.starts_with(word) || word.starts_with(text);
  };
  return fits("rtt ") || fits("round-trip ") || fits("PING");
}

struct PingParser {
  void read(const ToolLine& line) {
    static const std::string time = R"((\d{1,9}(?:[.,]\d{1,9})?))";
    static const RE2 heading(R"(\bPING6?(?:\(.*--> +| )([^\s(]+)(?:.* from (\S+) )?)", RE2::Latin1);
    static const RE2 reply(R"(\d+ bytes from (\S+?)[:,]? .*seq=\d+(?:.* time=)" + time + " ?ms)?",
                           RE2::Latin1);
    static const RE2 target(R"(--- (\S+) ping6? statistics)", RE2::Latin1);
    static const RE2 counts(R"((\d{1,15}) packets transmitted, (\d{1,15}) (?:packets )?received)",
                            RE2::Latin1);
    static const RE2 times("min/avg/max\\S* = " + time + "/" + time + "/" + time + "\\S* ms",
                           RE2::Latin1);
    static const RE2 error(R"(\bping6?: (.*)|(Destination \w+ Unreachable|Frag needed.*|)"
                           R"(Time to live exceeded|Packet filtered))",
                           RE2::Latin1);
    std::string a;
    std::string b;
    std::string c;
    if (RE2::PartialMatch(line.text, reply, &a, &b)) {
      if (!contains(line.text, "(DUP!)") && !(line.unfinished && b.empty())) read_reply(a, b);
    } else if (RE2::PartialMatch(line.text, heading, &a, &b)) {
      end();
      current().to = printable(a);
      if (host.empty()) current().from = unless_empty(printable(b));
    } else if (RE2::PartialMatch(line.text, target, &a)) {
      if (run && run->complete) end();
      current().to = printable(a);
    } else if (RE2::PartialMatch(line.text, counts, &a, &b)) {
      if (run && run->complete) end();
      current().sent = parse_integer(a);
      current().received = parse_integer(b).value_or(0);
      // The times follow, unless nothing came back.
      const std::string_view text = trim(line.text);
      const bool ends_well = text.ends_with("ms") || text.ends_with("loss");
      current().complete = !line.unfinished || (ends_well && current().received == 0);
    } else if (RE2::PartialMatch(line.text, times, &a, &b, &c)) {
      current().rtt_min_us = ping_microseconds(a);
      current().rtt_mean_us = ping_microseconds(b);
      current().rtt_max_us = ping_microseconds(c);
    } else if (RE2::PartialMatch(line.text, error, &a, &b)) {
      if (run && run->complete) end();
      keep_message(current().errors, a + b);
    } else if (line.unfinished && run && starts_a_ping_line(trim(line.text))) {
      run->complete = false;
    }
  }

  void read_reply(const std::string& address, const std::string& milliseconds) {
    if (run && run->complete) end();
    if (!current().to) current().to = printable(address);
    ++current().received;
    if (!milliseconds.empty()) replies_us.push_back(ping_microseconds(milliseconds));
  }

  PingRun& current() { return run ? *run : run.emplace(PingRun{.from = unless_empty(host)}); }

  void end() {
    if (!run) return;
    if (!replies_us.empty() && !run->rtt_min_us) {
      const double total = std::accumulate(replies_us.begin(), replies_us.end(), 0.0);
      run->rtt_min_us = std::ranges::min(replies_us);
      run->rtt_mean_us = total / static_cast<double>(replies_us.size());
      run->rtt_max_us = std::ranges::max(replies_us);
    }
    replies_us.clear();
    runs.push_back(std::move(*run));
    run.reset();
  }

  std::string host;
  std::vector<PingRun> runs;
  std::optional<PingRun> run;
  std::vector<double> replies_us;
};

bool claims_ping(std::string_view head) {
  return mentions(head,
                  R"(\bPING6?[ (].*(?:bytes of data|data bytes|-->)|\d packets transmitted, \d|)"
                  R"(\d bytes from .*seq=\d|\bping: .*(?:not known|unreachable|name resolution))");
}

Inspection inspect_ping(TextSource& text) {
  return inspect_runs(
      text, PingParser{},
      "A cluster's links should lose nothing; if all is lost, check the route and the firewall.");
}

}  // namespace

Format ping_format() { return {"ping", claims_ping, inspect_ping, Format::Role::tool}; }

}  // namespace shakedown::formats
