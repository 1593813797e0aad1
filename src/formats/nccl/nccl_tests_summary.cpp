#include "formats/nccl/nccl_tests_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/hardware.h"
#include "core/text.h"

namespace shakedown::formats {
namespace {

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
    if (!host_type_fits_log(type, log)) continue;
    figures.push_back({fmt::format("{} network, for {} of its {} GPUs", type.name, gpus_a_host,
                                   type.accelerators),
                       type.fabric_rate.bytes_per_s() / 1e9 * gpus_a_host / type.accelerators});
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

}  // namespace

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

}  // namespace shakedown::formats
