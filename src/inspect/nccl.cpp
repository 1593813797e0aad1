#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "core/units.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/nccl_tests_reader.h"
#include "formats/nccl/nccl_tests_summary.h"
#include "formats/nccl/transport.h"
#include "formats/nccl/transport_table.h"
#include "inspect/inspections.h"

namespace shakedown::inspect {
namespace {

template <typename Number>
std::string nccl_count_text(const std::optional<Number>& count) {
  return count ? std::to_string(*count) : unknown;
}

void add_transport_to(Reply& reply, const NcclLog& log) {
  const TransportProof proof = formats::prove_transport(log);
  // Appended, since setting a key searches all the keys before it.
  Json::object_t transports;
  Json::object_t gpudirect;
  for (const HostTransport& host : proof.hosts) {
    transports.emplace_back(host.name, host.transport);
    gpudirect.emplace_back(host.name, host.gpudirect);
  }
  reply.json["transport_by_host"] = std::move(transports);
  reply.json["gpudirect_by_host"] = std::move(gpudirect);
  reply.json["transport"] = proof;
  reply.text += "\n" + formats::transport_text(proof);
  for (const NcclWarning& warning : log.nccl_warnings) {
    reply.text += fmt::format("NCCL WARN {}: {}\n", warning.host, in_quotes(warning.text));
  }
}

void add_logged_collectives_to(Reply& reply, const NcclLog& log) {
  constexpr std::size_t most_shown = 10;
  Json& list = reply.json["collectives"] = Json::array();
  Table table{.header = {"collective", "size", "ranks", "calls"}};
  for (const NcclCollective& entry : log.collectives) {
    list.push_back({{"collective", entry.collective},
                    {"size_bytes", entry.size_bytes},
                    {"ranks", entry.ranks},
                    {"calls", entry.calls}});
    if (table.rows.size() == most_shown) continue;
    table.rows.push_back({entry.collective, format_size(Bytes{entry.size_bytes}),
                          nccl_count_text(entry.ranks), std::to_string(entry.calls)});
  }
  if (!table.rows.empty())
    reply.text += "\nThe collectives with the most bytes\n" + to_terminal(table);
}

std::string nccl_curve_text(const formats::NcclTestsCurve& curve) {
  if (curve.points.empty()) return "";
  Table table{.header = {"size", "time", "algbw GB/s", "busbw GB/s", "wrong"}};
  const bool has_one_figure = curve.maker_figures.size() == 1;
  if (has_one_figure) table.header.emplace_back("maker's GB/s");
  for (const formats::NcclTestsPoint& point : curve.points) {
    table.rows.push_back(
        {format_size(Bytes{point.size_bytes}), format_duration(Seconds{point.time_us / 1e6}),
         fmt::format("{:.2f}", point.algbw_gb_per_s), fmt::format("{:.2f}", point.busbw_gb_per_s),
         nccl_count_text(point.wrong)});
    if (has_one_figure)
      table.rows.back().push_back(format_number(curve.maker_figures.front().gb_per_s));
  }
  std::string text = fmt::format("\n{}{}\n{}", curve.collective.value_or("unknown collective"),
                                 curve.complete ? "" : " (incomplete)", to_terminal(table));
  for (const formats::MakerFigure& figure : curve.maker_figures) {
    text += fmt::format("the peak is {:.0f}% of {} GB/s, the maker's figure for the {}\n",
                        100 * figure.peak_share.value_or(0), format_number(figure.gb_per_s),
                        figure.hardware);
  }
  return curve.maker_figures.empty() ? text + "no maker's figure is known for this run\n" : text;
}

}  // namespace

Reply inspection_of(const NcclLog& log) {
  const std::size_t hosts = formats::transports_by_host(log).size();
  Reply reply{.json = {{"nccl_version", log.version},
                       {"ranks", log.ranks},
                       {"hosts", hosts},
                       {"net_channels", log.net_channels},
                       {"warn_lines", log.warn_lines},
                       {"complete", log.complete}},
              .warnings = log.warnings};
  reply.text = to_terminal({.rows = {{"NCCL version", log.version.value_or(unknown)},
                                     {"ranks", nccl_count_text(log.ranks)},
                                     {"hosts", std::to_string(hosts)},
                                     {"network channels", std::to_string(log.net_channels)},
                                     {"warning lines", std::to_string(log.warn_lines)},
                                     {"complete", log.complete ? "yes" : "no: it stops short"}}});
  add_transport_to(reply, log);
  add_logged_collectives_to(reply, log);
  return reply;
}

Reply inspection_of(const NcclTests& tests) {
  const formats::NcclTestsSummary summary = formats::summarise_nccl_tests(tests);
  Reply reply{.json = summary, .warnings = tests.warnings};
  reply.warnings.insert(reply.warnings.end(), summary.doubts.begin(), summary.doubts.end());
  const std::optional<double>& peak = summary.peak_busbw_gb_per_s;
  reply.text = to_terminal(
      {.rows = {{"runs", std::to_string(summary.runs)},
                {"ranks", nccl_count_text(summary.ranks)},
                {"hosts", nccl_count_text(summary.hosts)},
                {"peak busbw", peak ? fmt::format("{:.2f} GB/s", *peak) : unknown},
                {"wrong", summary.wrong ? std::to_string(*summary.wrong) : "not checked"},
                {"complete", summary.complete ? "yes" : "no"}}});
  for (const formats::NcclTestsCurve& curve : summary.curves) reply.text += nccl_curve_text(curve);
  if (!tests.log.processes.empty()) add_transport_to(reply, tests.log);
  return reply;
}

Reply inspect_nccl_log(TextSource& text) { return inspection_of(formats::read_nccl_log(text)); }

Reply inspect_nccl_tests(TextSource& text) { return inspection_of(formats::read_nccl_tests(text)); }

}  // namespace shakedown::inspect
