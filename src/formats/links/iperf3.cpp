#include "formats/links/iperf3.h"

#include <re2/re2.h>

#include <cmath>
#include <utility>

#include "core/json.h"
#include "core/text.h"
#include "formats/links/iperf3_json.h"
#include "formats/links/runs_by_host.h"

namespace shakedown::formats {
namespace {

// The final lines of one role in one direction.
struct IperfTotal {
  void add(bool is_sum, double rate, std::optional<std::int64_t> line_count) {
    if (is_sum) *this = {.summed = true};
    ++lines;
    bits_per_s += rate;
    if (line_count) count = count.value_or(0) + *line_count;
  }
  bool covers(std::int64_t streams) const { return summed || (lines > 0 && lines >= streams); }

  bool summed = false;
  std::int64_t lines = 0;
  double bits_per_s = 0;
  // A sender's retransmits, or a receiver's lost datagrams.
  std::optional<std::int64_t> count;
};

struct IperfText {
  IperfRun run;
  bool is_server = false;
  bool reversed = false;
  bool both_ways = false;
  bool after_dashes = false;
  bool in_report = false;
  IperfTotal sent;
  IperfTotal received;
  IperfTotal received_back;
};

// Bits count in thousands, and bytes in 1,024s.
double iperf_bits_per_s(double value, const std::string& prefix, const std::string& unit) {
  const auto power = static_cast<double>(std::string_view(" KMGT").find(prefix));
  return unit == "bits" ? value * std::pow(1000, power) : value * std::pow(1024, power) * 8;
}

struct IperfParser {
  void read(const ToolLine& line) {
    static const RE2 start(R"((Connecting to host|Accepted connection from) ([^\s,]+))",
                           RE2::Latin1);
    static const RE2 stream(R"(\] local (\S+) port \d+ connected to (\S+) port)", RE2::Latin1);
    static const RE2 error(R"(iperf3: ((?:error|interrupt|the \w+ has).*))", RE2::Latin1);
    if (json.read(line)) return take_documents(false);
    const std::string_view words = trim(line.text);
    std::string a;
    std::string b;
    // --get-server-output repeats the run as the other side saw it.
    if (words.starts_with("Server output:")) in_server_output = true;
    if (contains(words, "iperf Done") || contains(words, "Connecting to")) in_server_output = false;
    if (in_server_output && !contains(words, "X-C]")) return;
    if (RE2::PartialMatch(words, start, &a, &b)) {
      end_text();
      current().is_server = a.starts_with("Accepted");
      current().run.to = printable(b);
    } else if (RE2::PartialMatch(words, stream, &a, &b)) {
      if (text && text->in_report) end_text();
      ++current().run.streams;
      current().run.from = printable(a);
      current().run.to = printable(b);
    } else if (contains(words, "Reverse mode")) {
      current().reversed = true;
    } else if (contains(words, "[ ID]")) {
      current().run.protocol = contains(words, "Datagrams") ? "udp" : "tcp";
      current().in_report = current().after_dashes;
    } else if (RE2::PartialMatch(words, error, &a)) {
      read_error(a);
    } else if (contains(words, "iperf Done") || contains(words, "Server listening")) {
      end_text();
    } else if (contains(words, "/sec")) {
      read_rate(words, line.unfinished);
    } else if (text && (words.starts_with("- - -") || words.starts_with("Test Complete"))) {
      text->after_dashes = true;
    }
  }

  void read_error(const std::string& message) {
    // Stopping an idle server spoils none of its runs, and --json prints its error twice.
    const bool idle = !text && !runs.empty();
    if (idle && (message.starts_with("interrupt") || !runs.back().errors.empty())) return;
    keep_message(current().run.errors, message);
  }

  void read_rate(std::string_view words, bool unfinished) {
    static const RE2 rate(R"(\[ *(\d+|SUM)\](?:\[([TR]X-[CS])\])? .* sec .*Bytes +)"
                          R"((\d{1,15}(?:\.\d+)?) ([KMGT]?)(bits|Bytes)/sec(.*))",
                          RE2::Latin1);
    static const RE2 retransmits(R"(^ +(\d{1,9}) +sender)", RE2::Latin1);
    static const RE2 losses(R"( ms +(\d{1,9})/ *\d+)", RE2::Latin1);
    std::string id;
    std::string role;
    double value = 0;
    std::string prefix;
    std::string unit;
    std::string rest;
    if (!RE2::PartialMatch(words, rate, &id, &role, &value, &prefix, &unit, &rest)) return;
    IperfText& now = current();
    now.after_dashes = false;
    now.both_ways = now.both_ways || !role.empty();
    const bool is_back = role == "RX-C" || role == "TX-S";
    const bool is_sender = rest.ends_with("sender");
    // Before 3.2, UDP's one final line names no role.
    const bool is_receiver =
        rest.ends_with("receiver") || (now.in_report && !unfinished && rest.ends_with("%)"));
    std::string count;
    RE2::PartialMatch(rest, is_sender ? retransmits : losses, &count);
    const double bits_per_s = iperf_bits_per_s(value, prefix, unit);
    if (is_sender && !is_back) now.sent.add(id == "SUM", bits_per_s, parse_integer(count));
    if (!is_receiver) return;
    (is_back ? now.received_back : now.received).add(id == "SUM", bits_per_s, parse_integer(count));
  }

  IperfText& current() { return text ? *text : text.emplace(); }

  void end_text() {
    if (!text) return;
    IperfRun& run = text->run;
    const std::int64_t streams = text->both_ways ? run.streams / 2 : run.streams;
    const auto rate = [&](const IperfTotal& total) {
      // The side that did not hear from the receiver prints zeros for it.
      const bool heard = total.bits_per_s > 0 || (run.errors.empty() && !text->is_server);
      return total.covers(streams) && heard ? std::optional(total.bits_per_s) : std::nullopt;
    };
    run.received_bits_per_s = rate(text->received);
    run.reverse_bits_per_s = rate(text->received_back);
    if (text->sent.covers(streams)) run.retransmits = text->sent.count;
    if (run.received_bits_per_s) run.lost_datagrams = text->received.count;
    const bool server_sent =
        text->is_server && text->sent.covers(streams) && !run.received_bits_per_s;
    run.complete = run.received_bits_per_s || server_sent;
    if (text->both_ways && !text->is_server && !run.reverse_bits_per_s) run.complete = false;
    if (text->reversed || (text->is_server && !server_sent)) std::swap(run.from, run.to);
    runs.push_back(std::move(run));
    text.reset();
  }

  void take_documents(bool last) {
    for (const ToolDocument& document : json.take(last)) read_iperf3_document(document, runs);
  }

  void end() {
    take_documents(true);
    end_text();
    for (IperfRun& run : runs) run.complete = run.complete && run.errors.empty();
  }

  ToolJson json;
  std::string host;
  std::vector<IperfRun> runs;
  std::optional<IperfText> text;
  bool in_server_output = false;
};

}  // namespace

bool claims_iperf3(std::string_view head) {
  return mentions(head,
                  R"(Connecting to host \S+, port \d|Accepted connection from \S+, port \d|)"
                  R"(Server listening on \d|\[ ID\](?:\[Role\])? Interval +Transfer +Bitrate|)"
                  R"(iperf3: (?:error|interrupt) - |"version":\s*"iperf 3|"connected":\s*\[|)"
                  R"(bits/sec .* (?:sender|receiver)\s*$)");
}

std::vector<IperfRun> read_iperf3(TextSource& text) {
  return runs_by_host(text, IperfParser{.json = ToolJson(text.where().file)});
}

}  // namespace shakedown::formats
