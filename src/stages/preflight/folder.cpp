#include "stages/preflight/folder.h"

#include "core/calendar.h"
#include "core/host_line.h"
#include "core/json.h"
#include "os/private_folder.h"
#include "stages/preflight/files.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/junit.h"

namespace shakedown::preflight {
namespace {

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
