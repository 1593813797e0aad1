#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/hardware.h"
#include "core/json.h"
#include "core/text.h"
#include "formats/links/iperf3.h"
#include "formats/links/nvbandwidth.h"
#include "formats/links/osu.h"
#include "formats/links/ping.h"
#include "formats/links/sockperf.h"
#include "inspect/inspections.h"
#include "inspect/tool_answer.h"

namespace shakedown::inspect {
namespace {

struct RunView {
  Json json;
  std::string line;
  // The worst run heads the summary; of equals, the first.
  double badness = 0;
};

template <typename Run>
std::string route_of(const Run& run) {
  return fmt::format("{}{}", run.from.empty() ? "" : run.from + " ",
                     run.to.empty() ? "a link" : "to " + run.to);
}

RunView view_of_run(const PingRun& run) {
  const std::int64_t lost = run.sent.value_or(run.received) - run.received;
  return {{{"from", text_or_null(run.from)},
           {"to", text_or_null(run.to)},
           {"sent", run.sent},
           {"received", run.received},
           {"rtt_min_us", run.rtt_min_us},
           {"rtt_mean_us", run.rtt_mean_us},
           {"rtt_max_us", run.rtt_max_us}},
          fmt::format("{}: {} of {} answered{}; round trip {} on average, {} at worst",
                      route_of(run), run.received, count_cell(run.sent),
                      lost > 0 ? fmt::format(", {} LOST", lost) : "",
                      microseconds_cell(run.rtt_mean_us), microseconds_cell(run.rtt_max_us)),
          static_cast<double>(lost) * 1e9 + run.rtt_mean_us.value_or(0)};
}

RunView view_of_run(const IperfRun& run) {
  std::string line = fmt::format(
      "{}: {} received over {}", route_of(run),
      run.received_bits_per_s ? format_bandwidth({*run.received_bits_per_s}) : "an unknown rate",
      counted(static_cast<std::size_t>(run.streams), "stream"));
  if (run.reverse_bits_per_s)
    line += ", and " + format_bandwidth({*run.reverse_bits_per_s}) + " back";
  if (run.retransmits) line += fmt::format("; retransmits {}", *run.retransmits);
  if (run.lost_datagrams)
    line += fmt::format("; UDP at a set rate, datagrams lost {}", *run.lost_datagrams);
  return {{{"from", text_or_null(run.from)},
           {"to", text_or_null(run.to)},
           {"protocol", run.protocol},
           {"streams", run.streams},
           {"received_bits_per_s", run.received_bits_per_s},
           {"reverse_bits_per_s", run.reverse_bits_per_s},
           {"retransmits", run.retransmits},
           {"lost_datagrams", run.lost_datagrams}},
          line,
          -run.received_bits_per_s.value_or(INFINITY)};
}

RunView view_of_run(const SockperfRun& run) {
  return {{{"from", text_or_null(run.from)},
           {"to", text_or_null(run.to)},
           {"protocol", run.protocol},
           {"samples", run.samples},
           {"dropped", run.dropped},
           {"rtt_min_us", run.rtt_min_us},
           {"rtt_median_us", run.rtt_median_us},
           {"rtt_p99_us", run.rtt_p99_us},
           {"rtt_max_us", run.rtt_max_us}},
          fmt::format("{}: median round trip {}, p99 {}; dropped {}", route_of(run),
                      microseconds_cell(run.rtt_median_us), microseconds_cell(run.rtt_p99_us),
                      count_cell(run.dropped)),
          run.rtt_median_us.value_or(0)};
}

RunView view_of_run(const OsuRun& run) {
  std::string line = run.test + ": " + counted(static_cast<std::size_t>(run.rows), "row");
  if (run.min_latency_us) line += ", " + microseconds_cell(run.min_latency_us) + " at best";
  if (run.peak_gb_per_s) line += ", up to " + gigabytes_cell(run.peak_gb_per_s);
  if (run.failed_rows > 0) line += fmt::format("; {} FAILED validation", run.failed_rows);
  return {{{"test", run.test},
           {"rows", run.rows},
           {"max_size_bytes", run.max_size_bytes},
           {"min_latency_us", run.min_latency_us},
           {"peak_gb_per_s", run.peak_gb_per_s},
           {"failed_rows", run.failed_rows}},
          line,
          static_cast<double>(run.failed_rows)};
}

template <typename Run>
Reply inspection_of_runs(std::vector<Run> runs, const std::string& advice) {
  if (runs.empty()) runs.emplace_back();
  ToolAnswer answer;
  Json all = Json::array();
  std::vector<RunView> views;
  for (const Run& run : runs) {
    RunView& view = views.emplace_back(view_of_run(run));
    view.json["errors"] = run.errors;
    view.json["complete"] = run.complete;
    all.push_back(view.json);
    answer.complete = answer.complete && run.complete;
    if (runs.size() > 1)
      answer.table.rows.push_back({view.line + (run.complete ? "" : " (incomplete)")});
    answer.notes.insert(answer.notes.end(), run.errors.begin(), run.errors.end());
  }
  RunView& worst = *std::ranges::max_element(views, {}, &RunView::badness);
  answer.headline =
      worst.line + (runs.size() > 1 ? fmt::format(" (one of {} runs)", runs.size()) : "");
  answer.notes.push_back(advice);
  worst.json["each_run"] = std::move(all);
  return answer.reply(std::move(worst.json));
}

}  // namespace

Reply inspect_ping(TextSource& text) {
  return inspection_of_runs(
      formats::read_ping(text),
      "A cluster's links should lose nothing; if all is lost, check the route and the firewall.");
}

Reply inspect_iperf3(TextSource& text) {
  return inspection_of_runs(formats::read_iperf3(text),
                            "This is the kernel's network, not RDMA. Clouds cap each stream: use "
                            "-P to find the link's rate.");
}

Reply inspect_sockperf(TextSource& text) {
  return inspection_of_runs(
      formats::read_sockperf(text),
      "These are whole round trips; sockperf prints halves unless it ran with --full-rtt.");
}

Reply inspect_osu(TextSource& text) {
  return inspection_of_runs(
      formats::read_osu(text),
      "These are MPI's figures, not NCCL's. A point-to-point latency is one way.");
}

Reply inspect_nvbandwidth(TextSource& text) {
  constexpr double uneven_below = 0.8;
  const NvbandwidthReport report = formats::read_nvbandwidth(text);
  const auto rated = find_accelerator(report.model).value_or(Accelerator{}).link_gb_per_s;
  ToolAnswer answer{.notes = report.errors, .complete = report.complete};
  answer.table.header = {"test", "slowest", "median", "maker's figure, one way"};
  Json minima = Json::object();
  std::size_t uneven = 0;
  for (const CopyTest& test : report.tests) {
    minima[test.name] = test.min_gb_per_s;
    answer.table.rows.push_back({test.name, gigabytes_cell(test.min_gb_per_s),
                                 gigabytes_cell(test.median_gb_per_s),
                                 gigabytes_cell(test.between_gpus ? rated : std::nullopt)});
    if (test.min_gb_per_s >= uneven_below * test.median_gb_per_s) continue;
    ++uneven;
    answer.notes.push_back(fmt::format("{}: {} is over 20% below the median; check that GPU's link",
                                       test.name, test.slowest));
  }
  answer.headline = fmt::format("{}, {} with a slow path",
                                counted(report.tests.size(), "bandwidth test"), uneven);
  return answer.reply({{"bandwidth_tests", report.tests.size()},
                       {"min_gb_per_s", minima},
                       {"model", text_or_null(report.model)},
                       {"errors", report.errors}});
}

}  // namespace shakedown::inspect
