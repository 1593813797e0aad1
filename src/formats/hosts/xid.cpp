#include "formats/hosts/xid.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/text.h"
#include "formats/format.h"
#include "formats/hosts/pci_address.h"
#include "formats/log_line.h"
#include "formats/tool_lines.h"

namespace shakedown::formats {
namespace {

// As `dmesg -T` writes it, or in any form that loggers use.
std::optional<double> kernel_line_date(std::string_view prefix) {
  static const RE2 c_time(R"(([A-Z][a-z]{2}) +(\d\d?) (\d\d:\d\d:\d\d) (\d{4})\b)", RE2::Latin1);
  constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  std::string month;
  std::string day;
  std::string time;
  std::string year;
  if (!RE2::PartialMatch(prefix, c_time, &month, &day, &time, &year) || !contains(months, month)) {
    return find_timestamp(prefix);
  }
  return find_timestamp(fmt::format("{}-{}-{} {}", year, months.find(month) / 3 + 1, day, time));
}

void read_kernel_prefix(std::string_view prefix, XidEvent& event) {
  static const RE2 bracketed(R"(\[ *(\d+\.\d+)\])", RE2::Latin1);
  static const RE2 kmsg_record(R"(\d+,\d+,(\d+),[-c+][^;]*;)", RE2::Latin1);
  static const RE2 journal(R"((?:^(\d{10}\.\d+) )?(\S+) kernel: )", RE2::Latin1);
  event.unix_time_s = kernel_line_date(prefix);
  double time = 0;
  if (RE2::PartialMatch(prefix, bracketed, &time)) event.since_boot_s = time;
  if (RE2::PartialMatch(prefix, kmsg_record, &time)) event.since_boot_s = time / 1e6;
  std::string unix_time;
  std::string host;
  if (!RE2::PartialMatch(prefix, journal, &unix_time, &host)) return;
  if (!unix_time.empty()) event.unix_time_s = parse_finite(unix_time);
  if (event.host.empty() && host.find_first_of(":]") == std::string::npos) {
    event.host = printable(host);
  }
}

// The driver reports some lost GPUs in words alone, and may name the GPU on an earlier line.
bool read_lost_gpu(std::string_view line, std::string& last_address, XidEvent& event) {
  if (std::string address = pci_address_in(line); !address.empty())
    last_address = std::move(address);
  if (contains(line, "fallen off the bus") || contains(line, "GPU lost from the bus")) {
    event.message = "the GPU has fallen off the bus";
  } else if (contains(line, "RmInitAdapter failed") || contains(line, "rm_init_adapter failed")) {
    event.message = "the GPU failed to start";
  } else {
    return false;
  }
  event.xid_class = XidClass::needs_reboot;
  event.pci_address = last_address;
  return true;
}

}  // namespace

bool claims_xid(std::string_view head) {
  // A kernel log without an Xid in its head may have one later, and having none is an answer too.
  return mentions(
      head, R"((?:NVRM: |\bS)Xid \(|NVRM: (?:loading|GPU |The NVIDIA |RmInit)|\] Linux version \d|)"
            R"(GPU lost from the bus|)"
            R"(\d\d:\d\d:\d\d\S* \S+ kernel: |^\[ *\d{1,8}\.\d{6}\] \S)");
}

XidLog read_xid(TextSource& text) {
  static const RE2 xid_line(R"((NVRM: +Xid|\bSXid) \(([^)]*)\): *(\d{1,6}),(.*))", RE2::Latin1);
  XidLog log;
  std::string last_address;
  ToolLines lines(text);
  while (const auto line = lines.next()) {
    re2::StringPiece tag;
    std::string address;
    XidEvent event;
    std::size_t prefix_length = line->whole.find("NVRM: ");
    if (contains(line->whole, "Xid") &&
        RE2::PartialMatch(line->whole, xid_line, &tag, &address, &event.number, &event.message)) {
      event.from_switch = tag == "SXid";
      event.message = printable(event.message);
      event.xid_class = class_of_xid(event.number, event.from_switch, event.message);
      event.pci_address = pci_address_in(address);
      if (event.pci_address.empty()) event.pci_address = printable(address);
      prefix_length = static_cast<std::size_t>(tag.data() - line->whole.data());
    } else if (prefix_length == std::string_view::npos ||
               !read_lost_gpu(line->whole.substr(prefix_length), last_address, event)) {
      continue;
    }
    if (!line->host.starts_with("nvidia-nvswitch") && line->host != "NVRM") event.host = line->host;
    read_kernel_prefix(line->whole.substr(0, prefix_length), event);
    log.events.push_back(std::move(event));
  }
  return log;
}

namespace {

struct XidSummary {
  std::size_t xid_lines = 0;
  std::set<int> xids;
  std::size_t gpus = 0;
  std::set<int> sxids;
  bool application_only = false;
  std::optional<bool> condemns_host;
  bool complete = false;
};
SHAKEDOWN_FIELDS(XidSummary, xid_lines, xids, gpus, sxids, application_only, condemns_host,
                 complete)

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

Inspection inspect_xid(TextSource& text) {
  const XidLog log = read_xid(text);
  XidSummary summary{.complete = !text.gzip_was_cut_off()};
  std::set<std::string> gpus;
  bool any_condemns = false;
  bool any_is_unknown = false;
  for (const XidEvent& event : log.events) {
    any_condemns = any_condemns || condemns_host(event.xid_class);
    any_is_unknown = any_is_unknown || event.xid_class == XidClass::unknown;
    if (event.number == 0) continue;
    (event.from_switch ? summary.sxids : summary.xids).insert(event.number);
    if (event.from_switch) continue;
    ++summary.xid_lines;
    gpus.insert(event.pci_address);
  }
  summary.gpus = gpus.size();
  const std::set<int> of_applications = {13, 31, 43, 45};
  summary.application_only = !summary.xids.empty() && summary.sxids.empty() && !any_condemns &&
                             std::ranges::includes(of_applications, summary.xids);
  std::string finding = "some are not known here, so look them up";
  if (any_condemns || !any_is_unknown) {
    summary.condemns_host = any_condemns;
    finding = any_condemns ? "the host is unfit until it is reset" : "none condemns the host";
  }
  ToolAnswer answer;
  answer.headline = log.events.empty() ? "no Xid in this kernel log"
                                       : counted(log.events.size(), "error line") + ": " + finding;
  add_xid_rows(log, answer.table);
  return answer.with(summary, summary.complete);
}

// A timestamp can look like the kernel's, so only an Xid itself counts in another file.
bool has_xid(std::string_view text) { return mentions(text, R"((?:NVRM: +|\bS)Xid \()"); }

}  // namespace

Format xid_format() { return {"xid", claims_xid, inspect_xid, Format::Role::tool, has_xid}; }

}  // namespace shakedown::formats
