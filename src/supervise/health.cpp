#include "supervise/health.h"

#include <fmt/format.h>

#include <algorithm>

#include "stages/net/slow_hosts/measure.h"
#include "stages/preflight/health/judge.h"
#include "stages/preflight/steps.h"

namespace shakedown::supervise {

std::vector<HostOutput> examine_hosts(fleet::Fleet& fleet, const Hosts& hosts,
                                      const PreflightOptions& options) {
  std::vector<preflight::Examinee> examinees(hosts.size());
  preflight::Examinees all;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    examinees[i].host = hosts[i];
    all.push_back(&examinees[i]);
  }
  preflight::collect_host_tools(fleet, all, options);
  std::vector<HostOutput> output;
  for (preflight::Examinee& examinee : examinees) {
    if (const auto loss = fleet.loss(examinee.host.name)) examinee.notes.unreachable = loss->what();
    output.push_back({examinee.host, examinee.notes, examinee.tools});
  }
  return output;
}

PreflightOptions checks_after_failure(PreflightOptions options, bool has_efa) {
  if (has_efa || options.efa_devices) return options;
  for (const char* check : {"efa", "fi-provider", "versions"}) {
    if (std::ranges::count(options.required, check) == 0) options.skipped.emplace_back(check);
  }
  return options;
}

std::map<std::string, std::string> unfit_hosts(const std::vector<HostOutput>& hosts,
                                               PreflightOptions options) {
  for (const std::string& between_hosts : preflight::checks_between_hosts()) {
    options.skipped.emplace_back(between_hosts);
    std::erase(options.required, between_hosts);
  }
  std::map<std::string, std::string> reasons;
  for (const HostHealth& host : preflight::judge_hosts(hosts, options).hosts) {
    if (host.state == HealthState::fail) reasons[host.name] = preflight::why_host_failed(host);
  }
  return reasons;
}

void warn_of_unmade_checks(const HostOutput& host, const PreflightOptions& options,
                           Announcer& announcer) {
  if (options.user_checks.empty()) return;
  const PreflightResult result = preflight::judge_hosts({host}, options);
  for (const CheckResult& check : result.hosts.at(0).checks) {
    if (check.state == HealthState::unchecked &&
        std::ranges::count(options.user_checks, check.name, &UserCheck::name) > 0) {
      announcer.warn(fmt::format("the check {} was not made on {}: {}", check.name, host.host.name,
                                 check.detail));
    }
  }
}

std::map<std::string, std::string> slow_hosts_among(fleet::Fleet& fleet, const Hosts& hosts,
                                                    const Topology& topology) {
  net::SlowHostOptions options;
  for (const SitedHost& site : topology.hosts) {
    if (!site.path.empty()) options.paths[site.name] = site.path;
  }
  std::map<std::string, std::string> reasons;
  for (const HostSpeed& host : net::find_slow_hosts(fleet, hosts, options).hosts) {
    if (host.state != host_speed::slow || !host.bits_per_s || !host.peers_bits_per_s) continue;
    reasons[host.name] =
        fmt::format("its link carries {}, and its peers' {}", format_bandwidth({*host.bits_per_s}),
                    format_bandwidth({*host.peers_bits_per_s}));
  }
  return reasons;
}

}  // namespace shakedown::supervise
