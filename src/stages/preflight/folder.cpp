#include "stages/preflight/folder.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/calendar.h"
#include "core/host_line.h"
#include "core/json.h"
#include "document/markup.h"
#include "os/private_folder.h"
#include "stages/preflight/files.h"
#include "stages/preflight/health/judge.h"

namespace shakedown::preflight {
namespace {

// A tool may print bytes that are not UTF-8, which no XML parser takes. JSON's writer mends them.
std::string junit_text(const std::string& text) {
  return escape_markup(parse_json_text(to_text(text)).get<std::string>());
}

std::string junit_case(const std::string& host, const CheckResult& check) {
  const std::string detail = junit_text(check.detail);
  std::string body;
  if (check.state == HealthState::fail) {
    body = fmt::format(R"(<failure message="{}">{}</failure>)", detail,
                       junit_text(check.next_step.value_or("")));
  } else if (check.state == HealthState::unchecked) {
    body = fmt::format(R"(<skipped message="{}"/>)", detail);
  } else {
    body = fmt::format("<system-out>{}: {}</system-out>", name_of(check.state), detail);
  }
  return fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", junit_text(host),
                     junit_text(check.name), body);
}

// A suite for each host, and a case for each check. What is unchecked is skipped.
std::string junit_xml(const PreflightResult& result) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"preflight\">\n";
  for (const HostHealth& host : result.hosts) {
    xml += fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n",
        junit_text(host.name), host.checks.size(),
        std::ranges::count(host.checks, HealthState::fail, &CheckResult::state),
        std::ranges::count(host.checks, HealthState::unchecked, &CheckResult::state));
    for (const CheckResult& check : host.checks) xml += junit_case(host.name, check);
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

std::string passed_hosts_text(const std::vector<HostOutput>& hosts, const PreflightResult& result) {
  std::string text = "# Passed shakedown preflight at ";
  text += (result.checked_at_s ? format_utc(*result.checked_at_s) : "an unknown time") + "\n";
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    HealthState state = result.hosts[i].state;
    if (state != HealthState::pass && state != HealthState::warn) continue;
    text += hosts_file_line(hosts[i].host) + "\n";
  }
  return text;
}

}  // namespace

void prepare_preflight_folder(const os::Path& folder) {
  std::error_code absent;
  if (std::filesystem::exists(folder / preflight_results_file, absent)) return;
  for (const char* name : {raw_output_folder, "passed.hosts", "exclude.txt", "junit.xml"}) {
    if (!std::filesystem::exists(folder / name, absent)) continue;
    throw bad_input({(folder / name).string()}, "is not preflight's, and would be replaced",
                    "choose another --out");
  }
  os::make_private_folder(folder, {});
}

void write_preflight_files(const os::Path& folder, const std::vector<HostOutput>& hosts,
                           const PreflightResult& result) {
  Json json = {{"schema", "shakedown.preflight/1"}};
  json.update(Json(result));
  os::write_file_atomically(folder / preflight_results_file, to_text(json, 2) + "\n");
  os::write_file_atomically(folder / "passed.hosts", passed_hosts_text(hosts, result));
  std::string failed;
  for (const std::string& name : hosts_in_state(result, HealthState::fail)) {
    failed += name + "\n";
  }
  os::write_file_atomically(folder / "exclude.txt", failed);
  os::write_file_atomically(folder / "junit.xml", junit_xml(result));
}

}  // namespace shakedown::preflight
