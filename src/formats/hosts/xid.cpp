#include "formats/hosts/xid.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/text.h"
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

}  // namespace shakedown::formats
