#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/hardware.h"
#include "core/text.h"
#include "core/units.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/nccl_tests_reader.h"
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

// The bus bandwidth that some hardware allows, by its maker's figure.
struct MakerFigure {
  std::string hardware;
  double gb_per_s = 0;
  // The run's peak over that figure.
  std::optional<double> peak_share;
};
SHAKEDOWN_FIELDS(MakerFigure, hardware, gb_per_s, peak_share)

// The faster of a row's two results.
struct NcclTestsPoint {
  std::uint64_t size_bytes = 0;
  double time_us = 0;
  double algbw_gb_per_s = 0;
  double busbw_gb_per_s = 0;
  std::optional<std::uint64_t> wrong;
};
SHAKEDOWN_FIELDS(NcclTestsPoint, size_bytes, time_us, algbw_gb_per_s, busbw_gb_per_s, wrong)

struct NcclTestsCurve {
  std::optional<std::string> collective;
  bool complete = false;
  std::vector<NcclTestsPoint> points;
  // One for each kind of host that the run may have had.
  std::vector<MakerFigure> maker_figures;
};
SHAKEDOWN_FIELDS(NcclTestsCurve, collective, complete, points, maker_figures)

struct NcclTestsSummary {
  // Unknown also where the runs differ.
  std::optional<std::string> collective;
  std::size_t runs = 0;
  std::optional<int> ranks;
  std::optional<std::size_t> hosts;
  std::size_t rows = 0;
  std::optional<std::uint64_t> max_size_bytes;
  std::optional<double> peak_busbw_gb_per_s;
  std::optional<std::uint64_t> wrong;
  bool complete = true;
  // One a run.
  std::vector<NcclTestsCurve> curves;
  // What a reader of the last line alone would miss.
  std::vector<std::string> doubts;
};
SHAKEDOWN_FIELDS(NcclTestsSummary, collective, runs, ranks, hosts, rows, max_size_bytes,
                 peak_busbw_gb_per_s, wrong, complete, curves)

struct TestsWithTransports {
  Flat<NcclTestsSummary> tests;
  Flat<LoggedTransports> transports;
};
SHAKEDOWN_FIELDS(TestsWithTransports, tests, transports)

NcclTestsPoint nccl_tests_point(const NcclTestsRow& row) {
  NcclTestsPoint point{.size_bytes = row.size_bytes, .busbw_gb_per_s = -1};
  for (const auto& timing : {row.out_of_place, row.in_place}) {
    if (!timing) continue;
    if (timing->wrong) point.wrong = point.wrong.value_or(0) + *timing->wrong;
    if (timing->busbw_gb_per_s <= point.busbw_gb_per_s) continue;
    point = {row.size_bytes, timing->time_us, timing->algbw_gb_per_s, timing->busbw_gb_per_s,
             point.wrong};
  }
  return point;
}

bool host_type_fits_log(const InstanceType& type, const NcclLog& log) {
  const std::string fabric = type.fabric == "roce" ? transport::infiniband : type.fabric;
  return std::ranges::all_of(log.processes, [&](const NcclProcess& process) {
    return process.transport == fabric || process.transport == transport::unknown ||
           transport::is_tcp(process.transport);
  });
}

// The output names the GPU but not the host's type, so each type with that GPU gets its figure.
std::vector<MakerFigure> maker_figures_of(const NcclTestsRun& run, const NcclLog& log) {
  std::map<std::string, int> gpus_by_host;
  int gpus = 0;
  for (const NcclTestsDevice& device : run.devices) {
    if (device.group != run.devices.front().group) continue;
    ++gpus_by_host[device.host];
    ++gpus;
  }
  const auto gpu = gpus > 1 ? find_accelerator(run.devices.front().model) : std::nullopt;
  if (!gpu || !gpu->link_gb_per_s) return {};
  const MakerFigure link{gpu->name + " NVLink, one way", *gpu->link_gb_per_s};
  if (gpus_by_host.size() == 1) return {link};
  const int gpus_a_host = gpus / static_cast<int>(gpus_by_host.size());
  std::vector<MakerFigure> figures;
  for (const InstanceType& type : instance_types()) {
    if (type.accelerator != gpu->name || gpus_a_host > type.accelerators) continue;
    if (type.fast_domain > type.accelerators) figures.push_back(link);
    if (!type.published || !host_type_fits_log(type, log)) continue;
    figures.push_back({fmt::format("{} network, for {} of its {} GPUs", type.name, gpus_a_host,
                                   type.accelerators),
                       type.published->rate.bytes_per_s() / 1e9 * gpus_a_host / type.accelerators});
  }
  return figures;
}

NcclTestsCurve nccl_tests_curve(const NcclTestsRun& run, const NcclLog& log) {
  NcclTestsCurve curve{run.collective, run.complete, {}, maker_figures_of(run, log)};
  for (const NcclTestsRow& row : run.rows) curve.points.push_back(nccl_tests_point(row));
  if (curve.points.empty()) return curve;
  const double peak =
      std::ranges::max(curve.points, {}, &NcclTestsPoint::busbw_gb_per_s).busbw_gb_per_s;
  for (MakerFigure& figure : curve.maker_figures) figure.peak_share = peak / figure.gb_per_s;
  return curve;
}

// Bandwidth rises with the size. Small sizes may dip where NCCL changes its protocol.
std::optional<std::string> bandwidth_collapse(const NcclTestsCurve& curve) {
  constexpr std::uint64_t large_bytes = std::uint64_t{32} << 20;
  NcclTestsPoint peak;
  for (const NcclTestsPoint& point : curve.points) {
    if (point.size_bytes <= peak.size_bytes || point.busbw_gb_per_s > peak.busbw_gb_per_s)
      peak = point;
    const bool is_large = point.size_bytes >= large_bytes || &point == &curve.points.back();
    if (!is_large || peak.busbw_gb_per_s < 0.1 || point.busbw_gb_per_s > peak.busbw_gb_per_s / 2)
      continue;
    return fmt::format(
        "the bus bandwidth collapses from {} GB/s at {} to {} GB/s at {}, so the peak is not what "
        "large collectives get: look for congestion, packet loss or a slow link",
        format_number(peak.busbw_gb_per_s), format_size(Bytes{peak.size_bytes}),
        format_number(point.busbw_gb_per_s), format_size(Bytes{point.size_bytes}));
  }
  return std::nullopt;
}

std::vector<std::string> nccl_tests_doubts(const NcclTestsSummary& summary,
                                           const NcclTests& tests) {
  std::vector<std::string> doubts;
  std::optional<std::uint64_t> first_wrong_size;
  for (const NcclTestsCurve& curve : summary.curves) {
    for (const NcclTestsPoint& point : curve.points) {
      if (point.wrong > 0U && !first_wrong_size) first_wrong_size = point.size_bytes;
    }
  }
  if (first_wrong_size || summary.wrong > 0U) {
    doubts.push_back(fmt::format(
        "the results are WRONG{}: halve the hosts until the one that corrupts data is found",
        first_wrong_size ? ", first at " + format_size(Bytes{*first_wrong_size}) : ""));
  }
  if (std::ranges::any_of(tests.runs, [](const auto& run) { return run.complete && !run.wrong; })) {
    doubts.emplace_back(
        "a run did not check its results, whatever its \"OK\" says: run it with -c 1");
  }
  if (const auto cut = std::ranges::count(tests.runs, false, &NcclTestsRun::complete); cut > 0) {
    doubts.push_back(fmt::format("{} of {} did not finish: it hung, failed or was cut off", cut,
                                 counted(summary.runs, "run")));
  }
  for (const NcclTestsCurve& curve : summary.curves) {
    if (const std::optional<std::string> collapse = bandwidth_collapse(curve)) {
      doubts.push_back(*collapse);
      break;
    }
  }
  if (summary.ranks == 1) {
    doubts.emplace_back(
        "each run has one rank, so no network was measured: build nccl-tests with MPI=1");
  }
  return doubts;
}

NcclTestsSummary summarise_nccl_tests(const NcclTests& tests) {
  NcclTestsSummary summary{.runs = tests.runs.size()};
  std::set<std::string> hosts;
  std::set<std::optional<std::string>> collectives;
  for (const NcclTestsRun& run : tests.runs) {
    if (run.collective || !run.rows.empty()) collectives.insert(run.collective);
    for (const NcclTestsDevice& device : run.devices) {
      hosts.insert(device.host);
      summary.ranks = std::max(summary.ranks.value_or(0), device.rank + 1);
    }
    summary.rows += run.rows.size();
    if (run.wrong) summary.wrong = summary.wrong.value_or(0) + *run.wrong;
    summary.complete = summary.complete && run.complete;
    summary.curves.push_back(nccl_tests_curve(run, tests.log));
    for (const NcclTestsPoint& point : summary.curves.back().points) {
      summary.max_size_bytes = std::max(summary.max_size_bytes.value_or(0), point.size_bytes);
      summary.peak_busbw_gb_per_s =
          std::max(summary.peak_busbw_gb_per_s.value_or(0), point.busbw_gb_per_s);
    }
  }
  if (collectives.size() == 1) summary.collective = *collectives.begin();
  if (!hosts.empty()) summary.hosts = hosts.size();
  summary.doubts = nccl_tests_doubts(summary, tests);
  return summary;
}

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

void show_nccl_curve(const NcclTestsCurve& curve, Blocks& shown) {
  if (curve.points.empty()) return;
  Table table{.header = {"size", "time", "algbw GB/s", "busbw GB/s", "wrong"}};
  const bool has_one_figure = curve.maker_figures.size() == 1;
  if (has_one_figure) table.header.emplace_back("maker's GB/s");
  for (const NcclTestsPoint& point : curve.points) {
    table.rows.push_back({format_size(Bytes{point.size_bytes}),
                          format_duration(Seconds{point.time_us / 1e6}),
                          fmt::format("{:.2f}", point.algbw_gb_per_s),
                          fmt::format("{:.2f}", point.busbw_gb_per_s), count_cell(point.wrong)});
    if (has_one_figure)
      table.rows.back().push_back(format_number(curve.maker_figures.front().gb_per_s));
  }
  Lines shares;
  for (const MakerFigure& figure : curve.maker_figures) {
    shares.items.push_back(fmt::format(
        "the peak is {:.0f}% of {} GB/s, the maker's figure for the {}",
        100 * figure.peak_share.value_or(0), format_number(figure.gb_per_s), figure.hardware));
  }
  if (shares.items.empty()) shares.items = {"no maker's figure is known for this run"};
  const std::string name = curve.collective.value_or("unknown collective");
  shown.insert(shown.end(),
               {Subheading{name + (curve.complete ? "" : " (incomplete)")}, table, shares});
}

}  // namespace

Format nccl_log_format() {
  return {formats::nccl_log_kind, formats::claims_nccl_log,
          [](TextSource& text) { return inspection_of(formats::read_nccl_log(text)); }};
}

Format nccl_tests_format() {
  return {formats::nccl_tests_kind, formats::claims_nccl_tests,
          [](TextSource& text) { return inspection_of(formats::read_nccl_tests(text)); }};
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
  const NcclTestsSummary summary = summarise_nccl_tests(tests);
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
  for (const NcclTestsCurve& curve : summary.curves) show_nccl_curve(curve, shown);
  if (tests.log.processes.empty()) return {summary, shown, warnings};
  const LoggedTransports transports = transports_in(tests.log);
  Inspection inspection(TestsWithTransports{summary, transports}, shown, warnings);
  show_transports(transports.transport, tests.log, inspection);
  return inspection;
}

}  // namespace shakedown::inspect
