#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/text.h"
#include "document/cells.h"
#include "formats/links/runs.h"
#include "text/regex.h"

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

struct PingParser : RunsParser<PingRun> {
  void read(const ToolLine& line) {
    static const std::string time = R"((\d{1,9}(?:[.,]\d{1,9})?))";
    static const Regex heading(R"(\bPING6?(?:\(.*--> +| )([^\s(]+)(?:.* from (\S+) )?)");
    static const Regex reply(R"(\d+ bytes from (\S+?)[:,]? .*seq=\d+(?:.* time=)" + time +
                             " ?ms)?");
    static const Regex target(R"(--- (\S+) ping6? statistics)");
    static const Regex counts(
        R"((\d{1,15}) packets transmitted, (\d{1,15}) (?:packets )?received)");
    static const Regex times("min/avg/max\\S* = " + time + "/" + time + "/" + time + "\\S* ms");
    static const Regex error(R"(\bping6?: (.*)|(Destination \w+ Unreachable|Frag needed.*|)"
                             R"(Time to live exceeded|Packet filtered))");
    const std::string_view text = line.text;
    if (const Groups answer = reply.search(text)) {
      if (contains(text, "(DUP!)") || (line.unfinished && answer[2].empty())) return;
      ++unfinished().received;
      if (!current().to) current().to = printable(answer[1]);
      if (!answer[2].empty()) replies_us.push_back(ping_microseconds(answer[2]));
    } else if (const Groups ends = heading.search(text)) {
      end();
      current().to = printable(ends[1]);
      if (host.empty()) current().from = unless_empty(printable(ends[2]));
    } else if (const Groups name = target.search(text)) {
      unfinished().to = printable(name[1]);
    } else if (const Groups packets = counts.search(text)) {
      unfinished().sent = packets.integer(1);
      current().received = packets.integer(2);
      // The times follow, unless nothing came back.
      const bool ends_well = trim(text).ends_with("ms") || trim(text).ends_with("loss");
      current().complete = !line.unfinished || (ends_well && current().received == 0);
    } else if (const Groups rtt = times.search(text)) {
      current().rtt_min_us = ping_microseconds(rtt[1]);
      current().rtt_mean_us = ping_microseconds(rtt[2]);
      current().rtt_max_us = ping_microseconds(rtt[3]);
    } else if (const Groups words = error.search(text)) {
      keep_message(unfinished().errors, words.text(1) + words.text(2));
    } else if (line.unfinished && run && starts_a_ping_line(trim(line.text))) {
      run->complete = false;
    }
  }

  // What follows a finished run belongs to the next.
  PingRun& unfinished() {
    if (run && run->complete) end();
    return current();
  }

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

  std::vector<double> replies_us;
};

}  // namespace

Format ping_format() {
  return format_of_runs<PingParser>(
      "ping",
      R"(\bPING6?[ (].*(?:bytes of data|data bytes|-->)|\d packets transmitted, \d|)"
      R"(\d bytes from .*seq=\d|\bping: .*(?:not known|unreachable|name resolution))",
      "A cluster's links should lose nothing; if all is lost, check the route and the firewall.");
}

}  // namespace shakedown::formats
