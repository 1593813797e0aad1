#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "core/json.h"
#include "core/text.h"
#include "formats/hosts/dcgm.h"
#include "formats/hosts/libfabric.h"
#include "formats/hosts/xid.h"
#include "inspect/inspections.h"
#include "inspect/tool_answer.h"

namespace shakedown::inspect {
namespace {

std::vector<std::string> dcgm_tests_with(const DcgmReport& report, DcgmStatus status) {
  std::vector<std::string> names;
  for (const DcgmTest& test : report.tests) {
    if (test.status == status) names.push_back(test.name);
  }
  return names;
}

void add_xid_rows(const XidLog& log, Table& table) {
  std::map<std::tuple<std::string, std::string, bool, int, XidClass>, std::size_t> counts;
  const auto key = [](const XidEvent& event) {
    return std::tuple(event.host, event.pci_address, event.from_switch, event.number,
                      event.xid_class);
  };
  for (const XidEvent& event : log.events) ++counts[key(event)];
  table.header = {"error", "device", "lines", "meaning", "what to do"};
  for (const XidEvent& event : log.events) {
    const auto first = counts.extract(key(event));
    if (!first) continue;
    table.rows.push_back({name_of(event), std::string(trim(event.host + " " + event.pci_address)),
                          std::to_string(first.mapped()), meaning_of(event),
                          remedy_for(event.xid_class)});
  }
}

Reply pingpong_inspection(const LibfabricReport& report) {
  std::optional<double> fastest_us;
  std::optional<double> peak;
  ToolAnswer answer{.notes = report.errors, .complete = report.complete && report.errors.empty()};
  answer.table.header = {"size", "one way", "rate"};
  for (const PingpongRow& row : report.rows) {
    fastest_us = std::min(fastest_us.value_or(row.transfer_us), row.transfer_us);
    peak = std::max(peak.value_or(0), row.gb_per_s);
    answer.table.rows.push_back({format_size({row.size_bytes}), microseconds_cell(row.transfer_us),
                                 gigabytes_cell(row.gb_per_s)});
  }
  answer.headline = peak ? fmt::format("fi_pingpong: {} one way at best, and up to {}",
                                       microseconds_cell(fastest_us), gigabytes_cell(peak))
                         : "fi_pingpong gave no result";
  answer.notes.emplace_back(
      peak ? "One message is in flight on one device, so this is far below the fabric's rate."
           : "Start the server first, with the same provider, and check the firewall.");
  return answer.reply({{"tool", report.tool},
                       {"rows", report.rows.size()},
                       {"min_transfer_us", fastest_us},
                       {"peak_gb_per_s", peak},
                       {"errors", report.errors}});
}

}  // namespace

Reply inspect_dcgm(TextSource& text) {
  constexpr std::array status_words = {"pass", "skip", "warn", "FAIL"};
  const DcgmReport report = formats::read_dcgm(text);
  const auto failed = dcgm_tests_with(report, DcgmStatus::fail);
  const auto warned = dcgm_tests_with(report, DcgmStatus::warn);
  const auto skipped = dcgm_tests_with(report, DcgmStatus::skip);
  std::string result = report.tests.empty() || !report.runtime_errors.empty() ? "unknown" : "pass";
  if (!warned.empty()) result = "warn";
  if (!failed.empty()) result = "fail";
  ToolAnswer answer{.notes = report.runtime_errors, .complete = report.complete};
  answer.headline = fmt::format("{}: {}, {} failed, {} warned, {} skipped", result,
                                counted(report.tests.size(), "test"), failed.size(), warned.size(),
                                skipped.size());
  answer.table.header = {"test", "result", "where"};
  std::set<int> failed_gpus;
  for (const DcgmTest& test : report.tests) {
    std::vector<std::string> places = test.failed_on;
    for (const int gpu : test.failed_gpus) places.push_back(fmt::format("GPU {}", gpu));
    failed_gpus.insert(test.failed_gpus.begin(), test.failed_gpus.end());
    answer.table.rows.push_back({test.name, status_words.at(static_cast<std::size_t>(test.status)),
                                 list_briefly(places, 8)});
    for (const std::string& message : test.messages)
      answer.notes.push_back(test.name + ": " + message);
  }
  const auto is_serious = [](const DcgmTest& test) {
    return test.status == DcgmStatus::fail && !test.failure_is_mild;
  };
  if (std::ranges::any_of(report.tests, is_serious))
    answer.notes.emplace_back(
        "Keep the host out of the job until the failed tests pass, or have it replaced.");
  if (!skipped.empty())
    answer.notes.emplace_back("A skipped test says nothing of that part of the GPU.");
  return answer.reply({{"result", result},
                       {"tests", report.tests.size()},
                       {"failed", failed},
                       {"warned", warned},
                       {"skipped", skipped},
                       {"failed_gpus", failed_gpus},
                       {"errors", report.runtime_errors}});
}

Reply inspect_xid(TextSource& text) {
  const XidLog log = formats::read_xid(text);
  std::set<int> xids;
  std::set<int> sxids;
  std::set<std::string> gpus;
  std::size_t lines = 0;
  bool any_condemns = false;
  bool any_is_unknown = false;
  for (const XidEvent& event : log.events) {
    any_condemns = any_condemns || condemns_host(event.xid_class);
    any_is_unknown = any_is_unknown || event.xid_class == XidClass::unknown;
    if (event.number == 0) continue;
    (event.from_switch ? sxids : xids).insert(event.number);
    if (event.from_switch) continue;
    ++lines;
    gpus.insert(event.pci_address);
  }
  const Json condemned = any_is_unknown && !any_condemns ? Json() : Json(any_condemns);
  const std::set<int> of_applications = {13, 31, 43, 45};
  const bool application_only = !xids.empty() && sxids.empty() && !any_condemns &&
                                std::ranges::includes(of_applications, xids);
  ToolAnswer answer{.complete = !text.gzip_was_cut_off()};
  std::string finding = "some are not known here, so look them up";
  if (!condemned.is_null())
    finding = any_condemns ? "the host is unfit until it is reset" : "none condemns the host";
  answer.headline = log.events.empty() ? "no Xid in this kernel log"
                                       : counted(log.events.size(), "error line") + ": " + finding;
  add_xid_rows(log, answer.table);
  return answer.reply({{"xid_lines", lines},
                       {"xids", xids},
                       {"gpus", gpus.size()},
                       {"sxids", sxids},
                       {"application_only", application_only},
                       {"condemns_host", condemned}});
}

Reply inspect_libfabric(TextSource& text) {
  const LibfabricReport report = formats::read_libfabric(text);
  if (report.tool == "fi_pingpong") return pingpong_inspection(report);
  std::set<std::string> providers;
  for (const FabricEntry& entry : report.entries) providers.insert(entry.provider);
  ToolAnswer answer{.notes = report.errors, .complete = report.complete};
  answer.headline = providers.empty()
                        ? "fi_info lists no provider"
                        : "fi_info lists " + list_briefly({providers.begin(), providers.end()});
  if (!report.libfabric_version.empty()) {
    const bool only_version = providers.empty() && report.errors.empty();
    answer.headline =
        (only_version ? "" : answer.headline + "; ") + "libfabric " + report.libfabric_version;
  }
  if (!report.errors.empty() || (!providers.empty() && !providers.contains("efa"))) {
    answer.notes.emplace_back(
        "If EFA is expected, check that the device is attached, its driver is loaded and the "
        "container sees /dev/infiniband.");
  }
  return answer.reply({{"tool", report.tool},
                       {"entries", report.entries.size()},
                       {"providers", providers},
                       {"libfabric_version", text_or_null(report.libfabric_version)},
                       {"errors", report.errors}});
}

}  // namespace shakedown::inspect
