#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/text.h"
#include "formats/format.h"
#include "formats/hosts/host_tools.h"
#include "formats/tool_lines.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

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

bool claims_xid(std::string_view head) {
  // A kernel log without an Xid in its head may have one later, and having none is an answer too.
  return mentions(
      head, R"((?:NVRM: |\bS)Xid \(|NVRM: (?:loading|GPU |The NVIDIA |RmInit)|\] Linux version \d|)"
            R"(GPU lost from the bus|)"
            R"(\d\d:\d\d:\d\d\S* \S+ kernel: |^\[ *\d{1,8}\.\d{6}\] \S)");
}

XidLog read_xid(TextSource& text) {
  static const Regex xid_line(R"((NVRM: +Xid|\bSXid) \(([^)]*)\): *(\d{1,6}),(.*))");
  static const Regex journal(R"((\S+) kernel: )");
  XidLog log;
  std::string last_address;
  read_tool_lines(text, [&](const ToolLine& line) {
    XidEvent event;
    std::size_t prefix_length = line.whole.find("NVRM: ");
    if (const Groups xid = contains(line.whole, "Xid") ? xid_line.search(line.whole) : Groups{}) {
      event.number = static_cast<int>(xid.integer(3));
      event.from_switch = xid[1] == "SXid";
      event.message = printable(xid[4]);
      event.xid_class = class_of_xid(event.number, event.from_switch, event.message);
      event.pci_address = pci_address_in(xid[2]);
      if (event.pci_address.empty()) event.pci_address = printable(xid[2]);
      prefix_length = static_cast<std::size_t>(xid[0].data() - line.whole.data());
    } else if (prefix_length == std::string_view::npos ||
               !read_lost_gpu(line.whole.substr(prefix_length), last_address, event)) {
      return;
    }
    if (!line.host.starts_with("nvidia-nvswitch") && line.host != "NVRM") event.host = line.host;
    const Groups logged_by = journal.search(line.whole.substr(0, prefix_length));
    if (event.host.empty() && logged_by[1].find_first_of(":]") == std::string_view::npos) {
      event.host = printable(logged_by[1]);
    }
    log.events.push_back(std::move(event));
  });
  return log;
}

Format xid_format() { return {"xid", claims_xid, inspect_xid, Format::Role::tool, has_xid}; }

}  // namespace shakedown::formats
