#include "lab/layout.h"

#include <unistd.h>

#include <algorithm>

#include "core/text.h"

namespace shakedown::lab {

std::vector<LabHost> hosts_of(const LabSpec& spec) {
  std::vector<LabHost> hosts;
  for (int zone = 0; zone < spec.zones; ++zone) {
    for (int number = 1; number <= spec.hosts_per_zone; ++number) hosts.push_back({zone, number});
  }
  return hosts;
}

bool is_silent(const std::string& host) { return ::access(silence_path(host).c_str(), F_OK) == 0; }

void require_inside_lab() {
  if (::access(hosts_file_path.c_str(), F_OK) == 0) return;
  throw bad_input({}, "this command works only inside a lab",
                  "start one around it: shakedown lab -- COMMAND...");
}

void require_host(const std::string& host) {
  require_inside_lab();
  const std::string lines = os::read_file(hosts_file_path).value_or("");
  std::vector<std::string> names;
  for (const std::string_view line : split(trim(lines), '\n')) {
    names.emplace_back(line.substr(0, line.find(' ')));
  }
  require_among(host, names);
}

void require_among(const std::string& host, const std::vector<std::string>& names) {
  if (std::ranges::find(names, host) != names.end()) return;
  throw bad_input({}, "this lab has no host " + in_quotes(host),
                  "use one of " + list_briefly(names, 12));
}

}  // namespace shakedown::lab
