#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "core/text.h"
#include "formats/links/runs.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

struct IperfRun {
  // The way that the data went.
  std::optional<std::string> from;
  std::optional<std::string> to;
  // "tcp" or "udp".
  std::optional<std::string> protocol;
  std::int64_t streams = 0;
  std::optional<double> received_bits_per_s;
  // With --bidir, the other way.
  std::optional<double> reverse_bits_per_s;
  std::optional<std::int64_t> retransmits;
  std::optional<std::int64_t> lost_datagrams;
  std::vector<std::string> errors;
  bool complete = false;

  double badness() const { return -received_bits_per_s.value_or(INFINITY); }
  std::string line() const {
    std::string text = fmt::format(
        "{}: {} received over {}", route_of(from, to),
        received_bits_per_s ? format_bandwidth({*received_bits_per_s}) : "an unknown rate",
        counted(static_cast<std::size_t>(streams), "stream"));
    if (reverse_bits_per_s) text += ", and " + format_bandwidth({*reverse_bits_per_s}) + " back";
    if (retransmits) text += fmt::format("; retransmits {}", *retransmits);
    if (lost_datagrams)
      text += fmt::format("; UDP at a set rate, datagrams lost {}", *lost_datagrams);
    return text;
  }
};
SHAKEDOWN_FIELDS(IperfRun, from, to, protocol, streams, received_bits_per_s, reverse_bits_per_s,
                 retransmits, lost_datagrams, errors, complete)

std::optional<std::int64_t> iperf_count(const JsonValue& json, std::string_view key) {
  const std::optional<double> count = number_member(json, key);
  if (!count || *count < 0 || *count > 1e15) return std::nullopt;
  return static_cast<std::int64_t>(*count);
}

// The side that did not hear from the receiver writes zeros for it.
std::optional<double> iperf_rate(const JsonValue& sum) {
  const std::optional<double> rate = number_member(sum, "bits_per_second");
  return rate > 0.0 ? rate : std::nullopt;
}

void read_iperf_start(const JsonValue& start, IperfRun& run) {
  const JsonValue& connected = array_member(start, "connected");
  const JsonValue& test = member(start, "test_start");
  run.streams = static_cast<std::int64_t>(connected.size());
  if (const auto name = text_member(test, "protocol")) run.protocol = to_lower(printable(*name));
  if (connected.empty()) return;
  run.from = unless_empty(printable(text_member(connected[0], "local_host").value_or("")));
  run.to = unless_empty(printable(text_member(connected[0], "remote_host").value_or("")));
  const bool reversed = number_member(test, "reverse") == 1.0;
  if (reversed != start.contains("accepted_connection")) std::swap(run.from, run.to);
}

void read_iperf_end(const JsonValue& end, IperfRun& run) {
  // Before 3.11, UDP has only "sum".
  const JsonValue& received = member(end, end.contains("sum_received") ? "sum_received" : "sum");
  run.received_bits_per_s = iperf_rate(received);
  run.reverse_bits_per_s = iperf_rate(member(end, "sum_received_bidir_reverse"));
  run.retransmits = iperf_count(member(end, "sum_sent"), "retransmits");
  run.lost_datagrams = iperf_count(received, "lost_packets");
  run.complete = received.contains("bits_per_second");
}

void read_iperf_error(const JsonValue& error, IperfRun& run) {
  if (error.is_string()) keep_message(run.errors, error.get_ref<const std::string&>());
}

// A whole --json document is a run. An event of --json-stream starts a run or adds to the last.
void read_iperf3_document(const ToolDocument& document, std::vector<IperfRun>& runs) {
  const JsonValue& json = document.value;
  if (const auto event = text_member(json, "event")) {
    if (event == "start" || runs.empty()) runs.emplace_back();
    if (event == "start") read_iperf_start(member(json, "data"), runs.back());
    if (event == "end") read_iperf_end(member(json, "data"), runs.back());
    if (event == "error") read_iperf_error(member(json, "data"), runs.back());
  } else if (json.contains("start")) {
    read_iperf_start(member(json, "start"), runs.emplace_back());
    read_iperf_end(member(json, "end"), runs.back());
    read_iperf_error(member(json, "error"), runs.back());
  }
  if (!document.whole && !runs.empty()) runs.back().complete = false;
}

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

struct IperfParser : RunsParser<IperfRun> {
  void read(const ToolLine& line) {
    static const Regex start(R"((Connecting to host|Accepted connection from) ([^\s,]+))");
    static const Regex stream(R"(\] local (\S+) port \d+ connected to (\S+) port)");
    static const Regex error(R"(iperf3: ((?:error|interrupt|the \w+ has).*))");
    if (json.read(line)) return take_documents(false);
    const std::string_view words = trim(line.text);
    // --get-server-output repeats the run as the other side saw it.
    if (words.starts_with("Server output:")) in_server_output = true;
    if (contains(words, "iperf Done") || contains(words, "Connecting to")) in_server_output = false;
    if (in_server_output && !contains(words, "X-C]")) return;
    if (const Groups peer = start.search(words)) {
      end_text();
      current().is_server = peer[1].starts_with("Accepted");
      current().run.to = printable(peer[2]);
    } else if (const Groups ends = stream.search(words)) {
      if (text && text->in_report) end_text();
      ++current().run.streams;
      current().run.from = printable(ends[1]);
      current().run.to = printable(ends[2]);
    } else if (contains(words, "Reverse mode")) {
      current().reversed = true;
    } else if (contains(words, "[ ID]")) {
      current().run.protocol = contains(words, "Datagrams") ? "udp" : "tcp";
      current().in_report = current().after_dashes;
    } else if (const Groups cause = error.search(words)) {
      read_error(cause[1]);
    } else if (contains(words, "iperf Done") || contains(words, "Server listening")) {
      end_text();
    } else if (contains(words, "/sec")) {
      read_rate(words, line.unfinished);
    } else if (text && (words.starts_with("- - -") || words.starts_with("Test Complete"))) {
      text->after_dashes = true;
    }
  }

  void read_error(std::string_view message) {
    // Stopping an idle server spoils none of its runs, and --json prints its error twice.
    const bool idle = !text && !runs.empty();
    if (idle && (message.starts_with("interrupt") || !runs.back().errors.empty())) return;
    keep_message(current().run.errors, message);
  }

  void read_rate(std::string_view words, bool unfinished) {
    static const Regex rate(R"(\[ *(\d+|SUM)\](?:\[([TR]X-[CS])\])? .* sec .*Bytes +)"
                            R"((\d{1,15}(?:\.\d+)?) ([KMGT]?)(bits|Bytes)/sec(.*))");
    static const Regex retransmits(R"(^ +(\d{1,9}) +sender)");
    static const Regex losses(R"( ms +(\d{1,9})/ *\d+)");
    const Groups found = rate.search(words);
    if (!found) return;
    const bool is_sum = found[1] == "SUM";
    const std::string_view role = found[2];
    const std::string_view rest = found[6];
    IperfText& now = current();
    now.after_dashes = false;
    now.both_ways = now.both_ways || !role.empty();
    const bool is_back = role == "RX-C" || role == "TX-S";
    const bool is_sender = rest.ends_with("sender");
    // Before 3.2, UDP's one final line names no role.
    const bool is_receiver =
        rest.ends_with("receiver") || (now.in_report && !unfinished && rest.ends_with("%)"));
    const auto count = parse_integer((is_sender ? retransmits : losses).search(rest)[1]);
    // Bits count in thousands, and bytes in 1,024s.
    const auto power = static_cast<double>(std::string_view(" KMGT").find(found[4]));
    const double unit = found[5] == "bits" ? std::pow(1000, power) : std::pow(1024, power) * 8;
    const double bits_per_s = found.number(3) * unit;
    if (is_sender && !is_back) now.sent.add(is_sum, bits_per_s, count);
    if (is_receiver) (is_back ? now.received_back : now.received).add(is_sum, bits_per_s, count);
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
    RunsParser::end();
  }

  ToolJson json;
  std::optional<IperfText> text;
  bool in_server_output = false;
};

}  // namespace

Format iperf3_format() {
  return format_of_runs<IperfParser>(
      "iperf3",
      R"(Connecting to host \S+, port \d|Accepted connection from \S+, port \d|)"
      R"(Server listening on \d|\[ ID\](?:\[Role\])? Interval +Transfer +Bitrate|)"
      R"(iperf3: (?:error|interrupt) - |"version":\s*"iperf 3|"connected":\s*\[|)"
      R"(bits/sec .* (?:sender|receiver)\s*$)",
      "This is the kernel's network, not RDMA. Clouds cap each stream: use -P to "
      "find the link's rate.");
}

}  // namespace shakedown::formats
