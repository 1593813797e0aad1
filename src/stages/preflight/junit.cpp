#include "stages/preflight/junit.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "document/markup.h"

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

}  // namespace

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

}  // namespace shakedown::preflight
