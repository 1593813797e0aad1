#include "formats/links/iperf3_json.h"

#include <utility>

#include "core/text.h"

namespace shakedown::formats {
namespace {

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
  run.from = printable(text_member(connected[0], "local_host").value_or(""));
  run.to = printable(text_member(connected[0], "remote_host").value_or(""));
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

}  // namespace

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

}  // namespace shakedown::formats
