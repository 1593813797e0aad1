#include <fmt/format.h>

#include <map>

#include "core/text.h"
#include "core/units.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/nccl_tests_reader.h"
#include "formats/nccl/nccl_tests_summary.h"
#include "formats/nccl/transport.h"
#include "formats/nccl/transport_table.h"
#include "inspect/kinds.h"

namespace shakedown::inspect {
namespace {

using formats::count_cell;

struct LoggedTransports {
  std::map<std::string, std::string> transport_by_host, gpudirect_by_host;
  TransportProof transport;
};
SHAKEDOWN_FIELDS(LoggedTransports, transport_by_host, gpudirect_by_host, transport)

struct NcclLogSummary {
  std::optional<std::string> nccl_version;
  std::optional<int> ranks;
  std::size_t hosts = 0;
  std::uint64_t net_channels = 0;
  std::uint64_t warn_lines = 0;
  bool complete = false;
  Flat<LoggedTransports> transports;
  std::vector<NcclCollective> collectives;
};
SHAKEDOWN_FIELDS(NcclLogSummary, nccl_version, ranks, hosts, net_channels, warn_lines, complete,
                 transports, collectives)

struct TestsWithTransports {
  Flat<formats::NcclTestsSummary> tests;
  Flat<LoggedTransports> transports;
};
SHAKEDOWN_FIELDS(TestsWithTransports, tests, transports)

LoggedTransports transports_in(const NcclLog& log) {
  LoggedTransports found{.transport = formats::prove_transport(log)};
  for (const HostTransport& host : found.transport.hosts) {
    found.transport_by_host[host.name] = host.transport;
    found.gpudirect_by_host[host.name] = host.gpudirect;
  }
  return found;
}

void show_transports(const TransportProof& proof, const NcclLog& log, Inspection& inspection) {
  // A fallback matters more than any count.
  inspection.lead = "transport " + proof.state + ": " + proof.finding + "; ";
  if (!proof.hosts.empty()) inspection.shown.emplace_back(formats::transport_table(proof));
  Lines lines = formats::transport_findings(proof);
  for (const NcclWarning& warning : log.nccl_warnings) {
    lines.items.push_back(fmt::format("NCCL WARN {}: {}", warning.host, in_quotes(warning.text)));
  }
  inspection.shown.emplace_back(std::move(lines));
}

void show_logged_collectives(const NcclLog& log, Blocks& shown) {
  constexpr std::size_t most_shown = 10;
  if (log.collectives.empty()) return;
  Table table{.header = {"collective", "size", "ranks", "calls"}};
  for (const NcclCollective& entry : log.collectives) {
    if (table.rows.size() == most_shown) break;
    table.rows.push_back({entry.collective, format_size(Bytes{entry.size_bytes}),
                          count_cell(entry.ranks), std::to_string(entry.calls)});
  }
  shown.insert(shown.end(), {Subheading{"The collectives with the most bytes"}, table});
}

void show_nccl_curve(const formats::NcclTestsCurve& curve, Blocks& shown) {
  if (curve.points.empty()) return;
  Table table{.header = {"size", "time", "algbw GB/s", "busbw GB/s", "wrong"}};
  const bool has_one_figure = curve.maker_figures.size() == 1;
  if (has_one_figure) table.header.emplace_back("maker's GB/s");
  for (const formats::NcclTestsPoint& point : curve.points) {
    table.rows.push_back({format_size(Bytes{point.size_bytes}),
                          format_duration(Seconds{point.time_us / 1e6}),
                          fmt::format("{:.2f}", point.algbw_gb_per_s),
                          fmt::format("{:.2f}", point.busbw_gb_per_s), count_cell(point.wrong)});
    if (has_one_figure)
      table.rows.back().push_back(format_number(curve.maker_figures.front().gb_per_s));
  }
  Lines shares;
  for (const formats::MakerFigure& figure : curve.maker_figures) {
    shares.items.push_back(fmt::format(
        "the peak is {:.0f}% of {} GB/s, the maker's figure for the {}",
        100 * figure.peak_share.value_or(0), format_number(figure.gb_per_s), figure.hardware));
  }
  if (shares.items.empty()) shares.items = {"no maker's figure is known for this run"};
  const std::string name = curve.collective.value_or("unknown collective");
  shown.insert(shown.end(),
               {Subheading{name + (curve.complete ? "" : " (incomplete)")}, table, shares});
}

Inspection inspect_nccl_log(TextSource& text) {
  return inspection_of(formats::read_nccl_log(text));
}

Inspection inspect_nccl_tests(TextSource& text) {
  return inspection_of(formats::read_nccl_tests(text));
}

}  // namespace

Format nccl_log_format() {
  return {formats::nccl_log_kind, formats::claims_nccl_log, inspect_nccl_log};
}

Format nccl_tests_format() {
  return {formats::nccl_tests_kind, formats::claims_nccl_tests, inspect_nccl_tests};
}

Inspection inspection_of(const NcclLog& log) {
  const std::size_t hosts = formats::transports_by_host(log).size();
  const NcclLogSummary summary{log.version,        log.ranks,      hosts,
                               log.net_channels,   log.warn_lines, log.complete,
                               transports_in(log), log.collectives};
  const Table figures{.rows = {{"NCCL version", log.version.value_or(unknown)},
                               {"ranks", count_cell(log.ranks)},
                               {"hosts", std::to_string(hosts)},
                               {"network channels", std::to_string(log.net_channels)},
                               {"warning lines", std::to_string(log.warn_lines)},
                               {"complete", log.complete ? "yes" : "no: it stops short"}}};
  Inspection inspection(summary, {figures}, log.warnings);
  show_transports(summary.transports.transport, log, inspection);
  show_logged_collectives(log, inspection.shown);
  return inspection;
}

Inspection inspection_of(const NcclTests& tests) {
  const formats::NcclTestsSummary summary = formats::summarise_nccl_tests(tests);
  std::vector<std::string> warnings = tests.warnings;
  warnings.insert(warnings.end(), summary.doubts.begin(), summary.doubts.end());
  const std::optional<double>& peak = summary.peak_busbw_gb_per_s;
  Blocks shown = {
      Table{.rows = {{"runs", std::to_string(summary.runs)},
                     {"ranks", count_cell(summary.ranks)},
                     {"hosts", count_cell(summary.hosts)},
                     {"peak busbw", peak ? fmt::format("{:.2f} GB/s", *peak) : unknown},
                     {"wrong", summary.wrong ? std::to_string(*summary.wrong) : "not checked"},
                     {"complete", summary.complete ? "yes" : "no"}}}};
  for (const formats::NcclTestsCurve& curve : summary.curves) show_nccl_curve(curve, shown);
  if (tests.log.processes.empty()) return {summary, shown, warnings};
  const LoggedTransports transports = transports_in(tests.log);
  Inspection inspection(TestsWithTransports{summary, transports}, shown, warnings);
  show_transports(transports.transport, tests.log, inspection);
  return inspection;
}

}  // namespace shakedown::inspect
